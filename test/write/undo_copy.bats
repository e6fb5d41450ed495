#!/usr/bin/env bats
# Where the undo copy is kept, and whose copies are trusted.

load ../lib/common
load ../undo/samples

assert_copy_in() {
    assert_equal "$(dirname "$(litter)")" "$1"
}

# with_default_state COMMAND...: with $SANDBOX/var for /var, and no state directory given.
with_default_state() {
    mkdir -p "$SANDBOX/var/lib"
    make_directory "$SANDBOX/var/tmp" 1777
    unshare -m sh -c 'mount --bind "$SANDBOX/var" /var && exec "$@"' sh \
        env -u SAFEWRITE_STATE_DIR "$@"
}

# assert_default_state DIRECTORY [COMMAND_PREFIX]...
assert_default_state() {
    make_versions
    run with_default_state ASAN_OPTIONS="$ASAN_OPTIONS:detect_leaks=0" strace -o /dev/null -P f \
        -e inject=ftruncate:signal=KILL "${@:2}" safewrite f <"$NEW"
    assert_failure 137
    assert_mixed
    assert_copy_in "$1"
    assert_stat "$1" %a 700
    with_default_state "${@:2}" safewrite --recover f
    cmp f "$OLD"
}

@test "the undo copy lies beside the target, private and named after it" {
    make_file f 666
    interrupt_write
    assert_stat "$UNDO_OF_F" %a 600
    expect_litter
}

@test "the undo copy lies in the state directory when the directory takes no entry" {
    make_file_in_closed_directory
    interrupt_write "${AS_ALICE[@]}"
    assert_copy_in "$SAFEWRITE_STATE_DIR"
    as_alice safewrite --recover f
    cmp f "$OLD"
}

@test "the undo copy lies in the state directory when the target is on a mount of its own" {
    require_root
    touch f "$HOME/source"
    bind_mount "$HOME/source" f
    interrupt_write
    assert_copy_in "$SAFEWRITE_STATE_DIR"
    safewrite --recover f
    cmp f "$OLD"
}

@test "root's default state directory is /var/lib/safewrite" {
    require_root
    touch f source && bind_mount source f
    assert_default_state "$SANDBOX/var/lib/safewrite"
}

@test "a user's default state directories are tried in their order" {
    make_file_in_closed_directory
    make_directory "$HOME" 755 "$ALICE:$ALICE"
    assert_default_state "$HOME/xdg/safewrite" env XDG_STATE_HOME="$HOME/xdg" "${AS_ALICE[@]}"
    assert_default_state "$HOME/.local/state/safewrite" "${AS_ALICE[@]}"
    assert_default_state "$SANDBOX/var/tmp/safewrite-$ALICE" env HOME="$WORK" "${AS_ALICE[@]}"
}

@test "a default state directory that someone else made is not used" {
    make_file_in_closed_directory
    make_directory "$SANDBOX/var/tmp/safewrite-$ALICE" 777 "$BOB:$BOB"
    run with_default_state HOME="$WORK" "${AS_ALICE[@]}" safewrite --json f <<<new
    assert_warning not_recoverable
}

@test "a given state directory that is someone else's is not used" {
    make_file_in_closed_directory
    chown "$BOB" "$SAFEWRITE_STATE_DIR"
    run as_alice safewrite --json f <<<new
    assert_warning not_recoverable
    assert_content f new
}

@test "with nowhere to keep an undo copy the warning comes first, and an error is still rolled back" {
    make_file_in_closed_directory
    chmod 755 "$SAFEWRITE_STATE_DIR"
    run inject fsync:error=EIO:when=1 -P f "${AS_ALICE[@]}" safewrite f <<<new
    assert_failure 1
    assert_content f old
    pause_after pwrite64 -P f "${AS_ALICE[@]}" safewrite f <<<new
    assert_file_not_empty "$SCRATCH/paused.output"
    resume
    assert_success
}

@test "root replays the copy of the file's owner" {
    make_home_file
    interrupt_write "${AS_ALICE[@]}"
    safewrite --recover f
    cmp f "$OLD"
}

@test "a teammate's copy stops those who build on the content, until its maker recovers" {
    make_team_file
    interrupt_write "${AS_BOB_IN_TEAM[@]}"
    assert_stat "$(litter)" %u "$BOB"
    run as_user "$ALICE" "$TEAM" safewrite --json --append f <<<more
    assert_error needs_recovery
    run safewrite --json --recover f
    assert_error needs_recovery
    run safewrite --json --filter f -- cat
    assert_error needs_recovery
    assert_mixed
    as_bob_in_team safewrite --recover f
    cmp f "$OLD"
}

@test "a teammate's copy does not stop whole new content" {
    make_team_file
    interrupt_write "${AS_BOB_IN_TEAM[@]}"
    as_user "$ALICE" "$TEAM" safewrite --strategy=inplace f <<<whole
    assert_content f whole
}

@test "a stranger's copy is ignored" {
    require_root
    chmod 1777 .
    make_file f 644 "$ALICE:$ALICE"
    interrupt_write "${AS_ALICE[@]}"
    chown "$BOB:$BOB" "$(litter)"
    run safewrite --recover=force f
    assert_message 6 'is marked as half written'
    setfattr -x user.safewrite f
    for user in 0 "$ALICE"; do
        run as_user "$user" '' safewrite --json --recover=force f
        assert_ok action=unchanged
    done
    assert_mixed
    expect_litter
}

@test "a stranger who holds the copy's name does not make a write unrecoverable" {
    require_root
    chmod 1777 .
    make_file f 644 "$ALICE:$ALICE" && make_file victim 666
    name=$UNDO_OF_F
    for squat in 'touch' 'mkdir' 'mkfifo' 'ln -s victim'; do
        as_bob sh -c "$squat $name"
        interrupt_write "${AS_ALICE[@]}"
        as_alice safewrite --recover f
        cmp f "$OLD"
        rm -r "$name"
    done
    assert_content victim old
}

# bats test_tags=all-only
@test "the copy is still found after a remount on another device" {
    enter_filesystem xfs
    interrupt_write
    cd / && umount "$WORK"
    image=$BACKING
    mount_filesystem ext4 "$SANDBOX/takes-the-device" 8M
    mount -o loop "$image" "$WORK"
    cd "$WORK"
    safewrite --recover f
    cmp f "$OLD"
}

@test "a teammate's plain write leaves alone the copy of a living run without the lock" {
    make_team_file
    for strategy in inplace auto; do
        make_versions
        pause_after pwrite64 -P f "${AS_BOB_IN_TEAM[@]}" safewrite --no-lock f <"$NEW"
        copy=$UNDO_OF_F
        before=$(stat -c '%i %u' "$copy")
        run as_user "$ALICE" "$TEAM" safewrite --strategy="$strategy" f <<<whole
        assert_regex "$status" '^[03]$'
        assert_stat "$copy" '%i %u' "$before"
        resume
        assert_no_litter
    done
}

@test "root's --recover=force replays a teammate's copy" {
    make_team_file
    before=$(identity_of f)
    interrupt_write "${AS_BOB_IN_TEAM[@]}"
    run safewrite --recover f
    assert_message 6 --recover=force
    run safewrite --json --recover=force f
    assert_warning recovered action=recovered
    cmp f "$OLD"
    assert_identity f "$before"
}

@test "root's --recover=force takes no mode or owner from a teammate's copy" {
    make_team_file
    before=$(identity_of f)
    for forgery in "${OLD_MODE[*]} $((8#666))" "${OLD_MODE[*]} $((8#6775))" "${OLD_UID[*]} $BOB"; do
        interrupt_write "${AS_BOB_IN_TEAM[@]}"
        # shellcheck disable=SC2086
        set-undo-field "$(litter)" $forgery
        # He may write the file, so he can make its mark name the forged copy.
        mark=$(getfattr -e hex -n user.safewrite f | sed -n 's/^user.safewrite=0x//p')
        id=$(od -An -tx1 -j 112 -N 8 "$(litter)" | tr -d ' ')
        as_bob_in_team setfattr -n user.safewrite -v "0x${mark:0:16}$id${mark:32}" f
        safewrite --recover=force f
        cmp f "$OLD"
        assert_identity f "$before"
    done
}

@test "content from a teammate's copy does not keep the file's setuid and setgid" {
    make_team_file
    interrupt_write "${AS_BOB_IN_TEAM[@]}"
    chmod 6775 f
    safewrite --recover=force f
    cmp f "$OLD"
    assert_stat f %a 775
}
