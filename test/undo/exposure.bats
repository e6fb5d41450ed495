#!/usr/bin/env bats
# Rolling back and recovering must give nobody access, and take back nobody's change.

load ../lib/common

kill_in_place() {
    kill_at "$1" -P f "${@:2}" --strategy=inplace f <<<new
}

@test "the old content comes back only after the mode has narrowed again" {
    make_file f 600
    run traced -P f safewrite --strategy=inplace --mode=644 --verify=false f <<<new
    assert_failure 4
    assert_calls_in_order 'pwrite64.*"new' fsync 'fchmod.*0644' 'fchmod.*0600' 'pwrite64.*"old'
    assert_stat f %a 600
}

@test "a group that cannot be put back gets no rights to the old content" {
    make_home_file 640
    chgrp 4300 f
    run as_user "$ALICE" "$TEAM" safewrite --json --strategy=inplace -o ":$TEAM" --verify=false f <<<new
    assert_error verification_failed warnings.0.code=identity_changed
    assert_content f old
    assert_stat f %a 600
}

@test "the owner does not change before the space is reserved" {
    require_root
    make_file f 600
    run inject fallocate:error=ENOSPC -P f safewrite --json --strategy=inplace -o "$BOB" f <<<new
    assert_error no_space
    refute_call fchown
}

@test "a rollback that cannot put a setuid bit back says so" {
    make_team_file
    chmod 4775 f
    run as_bob_in_team safewrite --json --verify=false f <<<new
    assert_error verification_failed warnings.0.code=mode_bits_dropped
}

@test "recovery leaves off a setuid bit that has been taken away since" {
    require_root
    make_file f 4755
    kill_in_place fsync safewrite
    chmod u-s f
    safewrite --quiet --recover f
    assert_stat f %a 755
}

@test "recovery puts back the setuid bit that its owner's write cleared" {
    make_home_file 4755
    kill_in_place ftruncate "${AS_ALICE[@]}" safewrite
    assert_stat f %a 755
    as_alice safewrite --quiet --recover f
    assert_stat f %a 4755
}

@test "recovery undoes the --owner and --mode of a write that left a mix" {
    require_root
    make_versions
    chmod 664 f
    kill_at ftruncate -P f safewrite --strategy=inplace -o "$BOB:$TEAM" -m 640 f <"$NEW"
    assert_stat f '%a %u' "600 $BOB"
    run safewrite --json --recover f
    assert_warning recovered file.mode=0664 file.uid=0 file.gid=0
    cmp f "$OLD"
}

@test "a line added by hand is kept, even if it is the one that the write was adding" {
    echo a=1 >f
    kill_at fallocate safewrite --strategy=inplace f <<<$'a=9\nb=2'
    echo b=2 >>f
    run safewrite --json --recover f
    assert_error needs_recovery
    assert_content f a=1 b=2
    safewrite --quiet --recover=discard f
}

@test "a member of the file's group who may not write it cannot block appends" {
    require_root
    chmod 1777 .
    make_file f 644 "$ALICE:$TEAM"
    make_file "$UNDO_OF_F" 600 "$BOB:$TEAM"
    run as_alice safewrite --json --append f <<<more
    assert_ok
    expect_litter
}

@test "somebody's link does not lead to replacing an entry that they could not replace" {
    require_root
    make_directory home 755 "$ALICE"
    mkdir etc
    ln -s real etc/link
    mknod -m 666 etc/zero c 1 5
    as_alice ln -s ../etc home/planted
    make_file f

    run safewrite --json --symlinks=replace home/planted/link <<<new
    assert_error symlink_refused
    run safewrite --json --special=replace home/planted/zero <<<new
    assert_error symlink_refused
    run safewrite --json --backup-file=home/planted/link f <<<new
    assert_error backup_failed
    assert_stat etc/link %F 'symbolic link'
}

@test "a line added while the backup is being made is not lost" {
    make_file f
    # The first rename is that of the marker, once the backup has been copied.
    pause_after renameat,renameat2 safewrite --json --backup --filter f -- sed s/old/new/
    echo added >>f
    resume
    assert_error target_changed
    assert_content f old added

    pause_after fsync safewrite --json --backup --append --strategy=atomic f <<<ours
    echo theirs >>f
    resume
    assert_ok
    assert_content f old added theirs ours
}

@test "a backup that was a hard link to the target is not taken for someone's change" {
    make_file f
    ln f f~
    run safewrite --json --backup --filter f -- sed s/old/new/
    assert_ok
    assert_content f new
    assert_content f~ old
}

@test "an ACL entry that is revoked during the write stays revoked" {
    make_file f 640
    setfacl -m "u:$ALICE:r,u:$BOB:r" f
    pause_after fsync safewrite --json f <<<new
    setfacl -x "u:$BOB" f
    local before
    before=$(identity_of f)
    resume
    assert_ok strategy=atomic
    assert_identity f "$before"
}

@test "a failed --verify leaves alone a file that has taken the name" {
    local swap='echo theirs >g && mv g f && false'
    run safewrite --json --verify="$swap" f <<<new
    assert_error target_unlinked
    assert_content f theirs

    make_file f
    ln f twin
    run safewrite --json --verify="$swap" f <<<new
    assert_error target_unlinked
    assert_content f theirs
    assert_content twin old
}

@test "another run does not sweep away the old file that --no-lock --verify is keeping" {
    make_file f
    start writer safewrite --json --no-lock --verify="$GATE; false" f <<<new
    await_gate
    run safewrite --json -w 0 --if-missing f <<<other
    assert_error lock_timeout
    safewrite --no-lock --if-missing f <<<other
    open_gate
    finish writer
    assert_error verification_failed
    assert_content f old
}

@test "what a killed backup leaves in another directory goes with the next" {
    require_root
    mkdir backups
    make_file f 644 "$ALICE"
    kill_at renameat safewrite --backup-file=backups/f f <<<new
    assert [ -n "$(ls -A backups)" ]
    safewrite --backup-file=backups/f f <<<new
    assert_no_litter
}
