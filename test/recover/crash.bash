# Crashes to recover from.
# shellcheck disable=SC2034  # The tests read the variables.

KILL='--verify=kill -KILL $PPID'

setup() {
    common_setup
    OLD=$SCRATCH/old NEW=$SCRATCH/new
    pattern old 20000 >"$OLD"
    pattern new 9000 >"$NEW"
}

# tear FILE [COMMAND_PREFIX]...: FILE holds $OLD, and is left with a new head and an old tail.
tear() {
    run inject ftruncate:signal=KILL -P "$1" "${@:2}" safewrite --strategy=inplace "$1" <"$NEW"
    assert_failure 137 && assert_torn "$1"
}

assert_torn() {
    cmp "$1" <(cat "$NEW" && tail -c +9001 "$OLD")
}

# split_set DIRECTORY: a/x, b/y and b/z below it, killed when the first two are new.
split_set() {
    local file
    mkdir -p "$1"/{a,b} "$SCRATCH"/source/{a,b}
    for file in a/x b/y b/z; do
        cp "$OLD" "$1/$file" && cp "$NEW" "$SCRATCH/source/$file" || return
    done
    kill_at renameat:when=3 safewrite --from="$SCRATCH/source" "$1"
    cmp "$1/b/y" "$NEW" && cmp "$1/b/z" "$OLD"
}

assert_old() {
    local file
    for file; do
        cmp "$file" "$OLD" || return
    done
}

# contents DIRECTORY: every file below it, with its digest.
contents() {
    find "$1" -type f -exec sha256sum {} + | sort | grep ''
}

is_marked() {
    getfattr -n user.safewrite "$1" >/dev/null 2>&1
}
