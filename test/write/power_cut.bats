#!/usr/bin/env bats
# The power goes at each sync of a write, and just after its exit. What the disk held at that
# moment is a copy of the mounted image, which lacks all that was only in the page cache.
# filesystems: ext4 xfs btrfs
# bats file_tags=release-only,all-only

load ../lib/common

setup() {
    common_setup
    enter_filesystem "$TEST_FILESYSTEM"
    make_versions
    TARGET=f
}

# cut_during CALLS AT_EACH_STOP ARG...: keeps an image for each of the CALLS, and one for the exit.
cut_during() {
    local stops=0
    sync -f .
    start_stepping writer "$1" safewrite "${@:3}" "$TARGET" <"$NEW"
    while await_stop $((++stops)); do
        $2
        wait_until copy_image "$SCRATCH/cut-$stops"
        continue_job writer
    done
    finish writer
    wait_until copy_image "$SCRATCH/cut-exit"
    assert [ "$stops" -gt 1 ]
    cd / && umount "$WORK"
}

cut_at_each_sync() {
    cut_during fsync,fdatasync,syncfs true "$@"
}

holds() {
    if [[ $1 == nothing ]]; then
        [[ ! -e $TARGET ]]
    else
        cmp -s "$TARGET" "$1"
    fi
}

# assert_survives BEFORE AFTER [CHECK]: every image holds one of these, and the last holds AFTER.
assert_survives() {
    local image
    for image in "$SCRATCH"/cut-*; do
        echo "checking ${image##*/}"
        mount -o loop "$image" "$WORK"
        cd "$WORK" || return
        [[ $image != *-exit ]] || assert holds "$2"
        [[ $image != *-exit ]] || refute getfattr -n user.safewrite "$TARGET"
        [[ ! -e $TARGET ]] || safewrite --recover "$TARGET"
        holds "$1" || assert holds "$2"
        [[ $image != *-exit ]] || assert holds "$2"
        ${3:-true}
        safewrite --parents "$TARGET" <<<next
        assert_no_litter
        cd /
        umount "$WORK"
        rm "$image"
    done
}

# For a test that starts with "earlier" in f~.
backup_fits() {
    if holds "$OLD"; then assert_content f~ earlier; else cmp f~ "$OLD"; fi
}

@test "a power cut leaves a new file in new directories whole or absent" {
    TARGET=a/b/f
    cut_at_each_sync --parents
    assert_success
    assert_survives nothing "$NEW"
}

@test "a power cut leaves an atomic write old or new, with its identity" {
    chown "$ALICE:$TEAM" f
    chmod 640 f
    setfattr -n user.note -v kept f
    before=$(identity_of f)
    identity_is_kept() {
        assert_identity f "$before"
    }
    cut_at_each_sync
    assert_success
    assert_survives "$OLD" "$NEW" identity_is_kept
}

@test "a power cut leaves a file that shrinks in place old or new" {
    cut_at_each_sync --strategy=inplace
    assert_success
    assert_survives "$OLD" "$NEW"
}

@test "a power cut leaves a large file that grows in place old or new" {
    make_versions 700001 3000001
    cut_at_each_sync --strategy=inplace
    assert_success
    assert_survives "$OLD" "$NEW"
}

@test "a write in place recovers from every half-done step that reaches the disk" {
    cut_during fallocate,pwrite64,copy_file_range,ftruncate,unlinkat 'sync -f .' --strategy=inplace
    assert_success
    assert_survives "$OLD" "$NEW"
}

@test "a power cut leaves an append whole or absent" {
    cat "$OLD" "$NEW" >"$SCRATCH/whole"
    cut_at_each_sync --append
    assert_success
    assert_survives "$OLD" "$SCRATCH/whole"
}

@test "an append recovers from every half-done step that reaches the disk" {
    make_versions 20000 300000
    cat "$OLD" "$NEW" >"$SCRATCH/whole"
    cut_during write 'sync -f .' --append
    assert_success
    assert_survives "$OLD" "$SCRATCH/whole"
}

@test "with a backup, the old content is always somewhere" {
    old_is_kept() {
        holds "$OLD" || cmp f~ "$OLD"
    }
    cut_at_each_sync --backup
    assert_success
    assert_survives "$OLD" "$NEW" old_is_kept
}

@test "no power cut lets a rejected atomic write stand" {
    cut_at_each_sync --verify=false
    assert_failure 4
    assert_survives "$OLD" "$OLD"
}

@test "no power cut lets a rejected write in place stand" {
    cut_at_each_sync --verify=false --strategy=inplace
    assert_failure 4
    assert_survives "$OLD" "$OLD"
}

@test "no power cut lets a rejected new file stand" {
    TARGET=g
    cut_at_each_sync --verify=false
    assert_failure 4
    assert_survives nothing nothing
}

@test "no power cut lets a rejected append stand" {
    cut_at_each_sync --verify=false --append
    assert_failure 4
    assert_survives "$OLD" "$OLD"
}

@test "a power cut leaves a verified atomic write and its backup both old or both new" {
    echo earlier >f~
    cut_at_each_sync --verify=true --backup
    assert_success
    assert_survives "$OLD" "$NEW" backup_fits
}

@test "a power cut leaves a verified write in place and its backup both old or both new" {
    echo earlier >f~
    cut_at_each_sync --verify=true --backup --strategy=inplace
    assert_success
    assert_survives "$OLD" "$NEW" backup_fits
}

@test "a verified write with a backup recovers from every change of name that reaches the disk" {
    echo earlier >f~
    cut_during linkat,renameat,renameat2,unlinkat 'sync -f .' --verify=true --backup
    assert_success
    assert_survives "$OLD" "$NEW" backup_fits
}

@test "a power cut while an unverified atomic write is rolled back does not let it stand" {
    echo earlier >f~
    kill_while_verifying safewrite --backup f
    cut_at_each_sync --recover
    assert_success
    assert_survives "$OLD" "$OLD" backup_fits
}

@test "a power cut while an unverified write in place is rolled back does not let it stand" {
    kill_while_verifying safewrite --strategy=inplace f
    cut_at_each_sync --recover
    assert_success
    assert_survives "$OLD" "$OLD"
}

@test "a recovery that a power cut interrupts can be run again" {
    interrupt_write
    cut_at_each_sync --recover
    assert_success
    assert_survives "$OLD" "$OLD"
}

@test "a copy of the image does lose what was not synced" {
    sync -f .
    safewrite --no-sync unsynced <"$NEW"
    wait_until copy_image "$SCRATCH/cut"
    cd /
    umount "$WORK"
    mount -o loop "$SCRATCH/cut" "$WORK"
    cmp "$WORK/f" "$OLD"
    run ! cmp "$WORK/unsynced" "$NEW"
}
