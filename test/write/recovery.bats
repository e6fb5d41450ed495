#!/usr/bin/env bats
# Finishing an interrupted in-place write, without ever rolling back over someone's later edit.
# filesystems: ext4 tmpfs xfs btrfs

load ../lib/common

edit_by_hand() {
    printf 'edited by hand' | dd of=f bs=1 seek=5000 conv=notrunc status=none
    cp f "$SCRATCH/edited"
}

@test "--recover with nothing to do is unchanged" {
    make_file f
    for option in --recover --recover=force --recover=discard; do
        run safewrite --json "$option" f
        assert_ok action=unchanged
    done
    run safewrite --json --recover missing
    assert_ok action=unchanged
    assert_content f old
    assert_entries f
}

@test "a mix goes back to old, with its identity" {
    make_file f 640 && ln f link
    before=$(identity_of f)
    interrupt_write
    run sh -c 'safewrite --json --recover f <&-'
    assert_success
    assert_fields action=recovered
    cmp link "$OLD"
    assert_identity f "$before"
}

@test "a file that is wholly new stays, and so does one that is wholly old" {
    make_versions
    kill_at pwrite64 -P f safewrite --strategy=inplace f <"$NEW"
    cmp f "$OLD"
    run safewrite --json --recover f
    assert_warning recovered
    cmp f "$OLD"
    kill_at fsync -P f safewrite --strategy=inplace f <"$NEW"
    cmp f "$NEW"
    run safewrite --json --recover f
    assert_warning recovered
    cmp f "$NEW"
}

@test "sectors that are old, new or not yet written, in any order, are a mix" {
    make_versions 300000 600000
    kill_at fsync -P f safewrite --strategy=inplace f <"$NEW"
    dd if="$OLD" of=f bs=512 skip=3 seek=3 count=1 conv=notrunc status=none
    dd if=/dev/zero of=f bs=512 seek=1000 count=9 conv=notrunc status=none
    safewrite --recover f
    cmp f "$OLD"
}

@test "every run recovers first" {
    interrupt_write
    run safewrite --json --filter f -- cat
    assert_warning recovered
    cmp f "$OLD"
    interrupt_write
    run safewrite --json --append --exec f -- echo more
    assert_warning recovered
    cmp f <(cat "$OLD" && echo more)
    interrupt_write
    run safewrite --json --backup --if-match="$(sha256_of <"$OLD")" f <<<whole
    assert_warning recovered
    cmp f~ "$OLD"
}

@test "a run that then writes nothing still recovers first" {
    for option in --if-missing --no-clobber --validate=false; do
        interrupt_write
        run safewrite --json "$option" f <<<whole
        assert_fields warnings.0.code=recovered
        cmp f "$OLD"
    done
}

@test "another hard link in the directory finds the undo copy" {
    touch f && ln f link
    interrupt_write
    safewrite --recover link
    cmp f "$OLD"
}

@test "--recover=discard keeps a mix as it is" {
    interrupt_write
    safewrite --recover=discard f
    assert_mixed
}

@test "a later edit stops --recover, --filter and --append" {
    interrupt_write
    edit_by_hand
    run safewrite --json --recover f
    assert_error needs_recovery
    run safewrite --json --filter f -- cat
    assert_error needs_recovery
    run safewrite --append f <<<more
    assert_message 6 --recover=
    cmp f "$SCRATCH/edited"
    assert [ -n "$(litter)" ]
    expect_litter
}

@test "an edit that only shortens, lengthens or empties the file stops --recover" {
    for edit in 'truncate -s 4096 f' 'echo more >>f' ': >f' 'echo short >f'; do
        interrupt_write
        sh -c "$edit" && cp f edited
        run safewrite --json --recover f
        assert_error needs_recovery
        safewrite --recover=discard f
        cmp f edited
    done
}

@test "--recover=force restores over an edit" {
    interrupt_write
    edit_by_hand
    safewrite --recover=force f
    cmp f "$OLD"
}

@test "whole new content goes ahead over an edit" {
    for strategy in atomic inplace; do
        interrupt_write
        edit_by_hand
        safewrite --strategy="$strategy" f <<<whole
        assert_content f whole
        assert_no_litter
    done
}

@test "a write that is refused does not drop the copy of an edited file" {
    interrupt_write
    edit_by_hand
    run -4 safewrite --validate=false f <<<whole
    safewrite --recover=force f
    cmp f "$OLD"
}

@test "a file is known by its name and content, whatever its inode" {
    interrupt_write
    cp f mix && mv mix f
    safewrite --recover f
    cmp f "$OLD"
}

@test "a living writer's undo copy is not taken for a dead one's" {
    make_versions
    pause_after pwrite64 -P f safewrite --strategy=inplace f <"$NEW"
    run safewrite --json -w 0 --recover f
    assert_error lock_timeout
    run -0 safewrite --no-lock --recover f
    assert_mixed
    resume
    assert_silent_success
    cmp f "$NEW"
}

@test "an interrupted change of mode and owner is undone with the content" {
    require_root
    make_file f 4755 "$ALICE:$TEAM"
    before=$(identity_of f)
    make_versions
    kill_at ftruncate -P f \
        safewrite --strategy=inplace --mode=600 --owner="$BOB" f <"$NEW"
    assert_mixed
    assert_stat f '%a %u' "600 $BOB"
    safewrite --recover f
    cmp f "$OLD"
    assert_identity f "$before"
}

@test "the owner recovers a file that --mode had already made read-only" {
    make_home_file
    make_versions
    kill_at fsync:when=2 -P f "${AS_ALICE[@]}" safewrite --strategy=inplace --mode=444 f <"$NEW"
    # The mode has reached the disk, and one sector has not.
    dd if="$OLD" of=f bs=512 count=1 conv=notrunc status=none
    assert_stat f %a 444
    as_alice safewrite --recover f
    cmp f "$OLD"
    assert_stat f %a 644
}

@test "a mode that was set by hand since is left alone" {
    make_file f 644
    interrupt_write
    chmod 600 f
    safewrite --recover f
    cmp f "$OLD"
    assert_stat f %a 600
}

@test "a new file of the same name counts as an edit" {
    interrupt_write
    rm f && make_file f
    run safewrite --json --append f <<<more
    assert_error needs_recovery
    run safewrite --json --strategy=inplace f <<<new
    assert_warning undo_dropped
    assert_content f new
    cmp .f.safewrite-old-*~ "$OLD"
}
