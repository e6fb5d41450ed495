# A mirror with a member of each kind, and the means to compare trees.
# shellcheck disable=SC2034  # The tests read the variables.

load ../lib/common
load ../sets/set

# make_mirror [TARGET]: fills TARGET, by default site, and sets $MIRROR to the arguments that make
# it a copy of $SOURCE.
make_mirror() {
    SITE=${1:-site} SOURCE=$SCRATCH/source
    rm -rf "$SOURCE" "$SITE"
    mkdir -p "$SOURCE/empty" "$SITE/goes/deep"
    echo new | tee "$SOURCE"/{created,replaced} >"$SOURCE/in-place"
    ln -s created "$SOURCE/link-made"
    ln -s replaced "$SOURCE/link-changed"
    make_file "$SITE/replaced" 640
    make_file "$SITE/in-place"
    ln -f "$SITE/in-place" "$SITE.link"
    make_file "$SITE/removed" 600
    make_file "$SITE/goes/deep/file"
    ln -s removed "$SITE/link-changed"
    ln -s ../removed "$SITE/goes/link"
    MIRROR=(--from="$SOURCE" --delete "$SITE")
    BEFORE=$(inventory "$SITE")
}

# Each name below a directory, with its type, its link's text and its content.
listing() (
    cd "$1" && find . -mindepth 1 -printf '%P %y %l\n' -type f -exec grep -aH '' {} + | sort
)

# The same with the inode, the mode and the owner.
inventory() (
    cd "$1" && find . -mindepth 1 -printf '%P %i %M %U:%G %l\n' -type f -exec grep -aH '' {} + | sort
)

assert_mirrored() {
    assert_equal "$(listing "$SITE")" "$(listing "$SOURCE")"
}

assert_as_before() {
    assert_equal "$(inventory "$SITE")" "$BEFORE"
}

assert_link() {
    assert_equal "$(readlink -- "$1")" "$2"
}

# assert_actions PATH=ACTION...: each line of the output, with its error's code if it has one.
assert_actions() {
    assert_members '"\(.path)=\(.error.code // .action)"' "$@"
}
