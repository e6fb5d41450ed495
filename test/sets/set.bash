# The set that most of these tests write: a member of each kind, in two directories.
# shellcheck disable=SC2034,SC2154  # The tests read the variables, and bats sets $output.

MEMBERS=(one/atomic two/linked two/made/created)

# Makes the old members, and sets $SET to the arguments that write "new" to all three.
make_set() {
    mkdir -p one two
    make_file one/atomic 640
    make_file two/linked 604
    ln -f two/linked two/link
    setfattr -n user.note -v kept one/atomic two/linked
    NEW=$SCRATCH/new
    echo new >"$NEW"
    SET=(--parents --from="$NEW" one/atomic --and --from="$NEW" two/linked
        --and --from="$NEW" two/made/created)
    note_identities
}

note_identities() {
    IDENTITIES=$(identities)
}

identities() {
    identity_of one/atomic && identity_of two/linked
}

assert_all_old() {
    assert_content one/atomic old && assert_content two/link old && assert_not_exists two/made &&
        assert_equal "$(identities)" "$IDENTITIES"
}

assert_all_new() {
    assert_content one/atomic new && assert_content two/link new &&
        assert_content two/made/created new && assert_equal "$(identities)" "$IDENTITIES"
}

# interrupt_set old|mixed|new|unverified [COMMAND_PREFIX]...: kills a write of $SET that has its
# record, and leaves the members so. Sets $RECORD.
interrupt_set() {
    local write=("${@:2}" safewrite "${SET[@]}") expected
    case $1 in
    old) kill_at renameat2 -P created "${write[@]}" && expected='old old' ;;
    mixed) kill_at renameat -P atomic "${write[@]}" && expected='old new new' ;;
    new) kill_at unlinkat -P "$(flag_of atomic)" "${write[@]}" && expected='new new new' ;;
    unverified) run -137 "${write[@]}" --verify='kill -KILL $PPID' && expected='new new new' ;;
    esac
    assert_equal "$(cat "${MEMBERS[@]}" 2>/dev/null | xargs)" "$expected"
    find_record
}

flag_of() {
    echo ".safewrite-pending-$(printf %s "$1" | sha256_of | head -c 16)~"
}

find_record() {
    RECORD=$(find "$SANDBOX" -name '.safewrite-record-*')
    assert_file_exists "$RECORD"
}

# name_for PATH ROLE: the file of that role, such as "set" or "old", which lies beside PATH.
name_for() {
    echo "${1%/*}/.safewrite-$(printf %s "${1##*/}" | sha256_of | head -c 16)-$2~"
}

# snapshot [DIRECTORY]...: every name below them but a lock's, with inode, mode, owner and content.
# Fails if there is none.
snapshot() {
    find "${@:-.}" ! -name '.safewrite-*-lock~' -printf '%p %i %M %U:%G\n' \
        -type f -exec sha256sum {} + | sort | grep -a ''
}

# make_files COUNT DIRECTORY [CONTENT]: files named 1 to COUNT, of one line.
make_files() {
    local number
    mkdir -p "$2"
    for number in $(seq "$1"); do
        echo "${3:-old}" >"$2/$number"
    done
}

# assert_members FILTER EXPECTED...: what the jq FILTER gives for each line of the output, in order.
assert_members() {
    local actual
    actual=$(jq -r "$1" <<<"$output") || fail "not JSON: $output" || return
    [[ $actual == "$(printf '%s\n' "${@:2}")" ]] ||
        fail "expected: ${*:2}"$'\n'"actual:   ${actual//$'\n'/ }"$'\n'"in: $output"
}

# assert_outcomes EXIT_STATUS OUTCOME...: each member's error code, or else its action.
assert_outcomes() {
    assert_members '.error.code // .action' "${@:2}" && assert_equal "$status" "$1"
}

# assert_refused REGEX ARG...: the run stops with exit 6, and touches nothing.
assert_refused() {
    local before
    before=$(snapshot "$SANDBOX")
    run safewrite "${@:2}" <<<more
    assert_message 6 "$1"
    assert_equal "$(snapshot "$SANDBOX")" "$before"
}
