# Set-ups that several of the write tests share.

export TEST_STRATEGY=${TEST_STRATEGY:-auto}

# A write with the strategy that this run of the file is for.
put() {
    safewrite --json --strategy="$TEST_STRATEGY" "$@"
}

# make_versions [OLD_SIZE NEW_SIZE]: sets $OLD and $NEW to files of content, and fills f with $OLD.
make_versions() {
    OLD=$SCRATCH/old NEW=$SCRATCH/new
    pattern old "${1:-20000}" >"$OLD"
    pattern new "${2:-9000}" >"$NEW"
    cat "$OLD" >f
}

# interrupt_write [COMMAND_PREFIX]...: leaves f a mix, by killing an in-place write of $NEW after
# it has overwritten the start of $OLD and before it has cut off the rest.
interrupt_write() {
    make_versions
    kill_at ftruncate -P f "$@" safewrite --strategy=inplace f <"$NEW"
    assert_mixed
}

assert_mixed() {
    cmp f <(cat "$NEW" && tail -c "+$(($(stat -c %s "$NEW") + 1))" "$OLD")
}

# A prefix that changes user, for where a function cannot be used: after strace, say.
# shellcheck disable=SC2034
AS_ALICE=(setpriv --reuid="$ALICE" --regid="$ALICE" --clear-groups)
# shellcheck disable=SC2034
AS_BOB_IN_TEAM=(setpriv --reuid="$BOB" --regid="$BOB" --groups="$TEAM")

# Makes the current directory one that the team shares, and f a file of Alice's in it.
make_team_file() {
    require_root
    make_directory . 775 "0:$TEAM"
    make_file f 664 "$ALICE:$TEAM"
}

# Makes f a file of Alice's in a directory where she can make no entry.
make_file_in_closed_directory() {
    require_root
    make_file f 644 "$ALICE:$ALICE"
}

# Makes the current directory Alice's, and f a file of hers with this mode.
make_home_file() {
    require_root
    make_directory . 755 "$ALICE:$ALICE"
    make_file f "${1:-644}" "$ALICE:$ALICE"
}

# temporary_name ROLE: the name that a write to f uses for "new", "old", "bak" or "lock".
temporary_name() {
    local probe=$SCRATCH/probe prefix
    mkdir -p "$probe"
    make_file "$probe/f"
    traced safewrite "$probe/f" <<<new || return
    prefix=$(grep -oE -m 1 '\.safewrite-[0-9a-f]{16}-' "$SCRATCH/trace") || return
    echo "${prefix%%$'\n'*}$1~"
}

# kill_while_verifying COMMAND...: COMMAND is a write, which is killed with "new" in place.
kill_while_verifying() {
    run "$@" --verify='kill -KILL $PPID' <<<new
    assert_failure 137 && assert_litter
}

# The undo copy of f, when it lies beside f.
export UNDO_OF_F=.safewrite-undo-252f10c83610ebca~
