# Making files, and asserting what they are and hold.

# make_file PATH [MODE [OWNER:GROUP]]: a file that holds the line "old".
make_file() {
    echo old >"$1"
    [[ -z ${3:-} ]] || chown "$3" "$1"
    [[ -z ${2:-} ]] || chmod "$2" "$1"
}

# make_directory PATH MODE [OWNER:GROUP]
make_directory() {
    mkdir -p "$1"
    [[ -z ${3:-} ]] || chown "$3" "$1"
    chmod "$2" "$1"
}

# make_too_deep DIRECTORY: nests directories in it, with names of zeros, until their path exceeds PATH_MAX.
make_too_deep() (
    name=$(printf '%0200d' 0)
    cd "$1" || exit
    for _ in {1..30}; do mkdir "$name" && cd "$name" || exit; done
)

# pattern WORD SIZE: SIZE bytes in which no two blocks are alike, nor like another WORD's.
pattern() {
    seq -f "$1 %.0f" 1 inf | head -c "$2"
}

sha256_of() {
    sha256sum | cut -d ' ' -f 1
}

# Everything about a file that a write must keep: type, mode, owner, links, ACL, xattrs and flags.
identity_of() {
    # The pipelines below would hide that a program is missing.
    hash getfattr lsattr || return
    stat -c '%F %a %u:%g links=%h' -- "$1" || return
    getfattr --absolute-names --dump --match=- --encoding=hex -- "$1" | sed 1d | sort
    # Only the flags that a user sets; the others describe the layout on disk.
    lsattr -d -- "$1" 2>/dev/null | cut -d ' ' -f 1 | tr -cd 'aAcCdDimsStux'
}

# assert_identity PATH EXPECTED, where EXPECTED came from identity_of.
assert_identity() {
    local actual
    actual=$(identity_of "$1") && assert_equal "$actual" "$2"
}

# assert_stat PATH FORMAT EXPECTED
assert_stat() {
    local actual
    actual=$(stat -c "$2" -- "$1") && assert_equal "$actual" "$3"
}

# assert_content PATH LINE...: the file is exactly these lines.
assert_content() {
    printf '%s\n' "${@:2}" | cmp -s -- - "$1" ||
        fail "$1 should hold [${*:2}] but holds [$(head -c 200 -- "$1" | cat -v)]"
}

# assert_unreadable PATH COMMAND_PREFIX...: the file exists, and the kernel refuses it to that user.
assert_unreadable() {
    assert_exists "$1" || return
    run "${@:2}" cat -- "$1"
    assert_failure 1 && assert_output --regexp '^cat: .*: Permission denied$'
}

# assert_entries NAME...: all that the current directory holds.
assert_entries() {
    assert_equal "$(find . -mindepth 1 -maxdepth 1 ! -name lost+found -printf '%P\n' | sort)" \
        "$(printf '%s\n' "$@" | sort)"
}

# Lists safewrite's own files anywhere in the sandbox, and in the /dev/shm that root's tests get.
litter() {
    local memory=()
    [[ $TEST_PRIVILEGED == false ]] || memory=(/dev/shm)
    find "$SANDBOX" "${memory[@]}" -name '.safewrite*' 2>/dev/null || true
}

assert_litter() {
    [[ -n $(litter) ]] || fail "safewrite has left no file of its own"
}

assert_no_litter() {
    local found
    found=$(litter)
    [[ -z $found ]] || fail "left behind: $found"
}
