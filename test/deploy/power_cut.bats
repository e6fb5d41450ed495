#!/usr/bin/env bats
# A mirror with a member of each kind, through power cuts. What the disk held at a cut is a copy of
# its mounted image, which lacks all that was only in the page cache.
# filesystems: ext4 xfs btrfs
# bats file_tags=release-only,all-only

load deploy

setup() {
    common_setup
    require_root
}

# cut_during CALLS AT_EACH_STOP ARG...: keeps the disk at each of the CALLS, and at the exit.
cut_during() {
    local stops=0
    sync -f disk
    start_stepping writer "$1" safewrite "${@:3}"
    while await_stop $((++stops)); do
        $2
        WORK=$WORK/disk wait_until copy_image "$SCRATCH/cut-$stops"
        continue_job writer
    done
    finish writer
    WORK=$WORK/disk wait_until copy_image "$SCRATCH/cut-exit"
    assert [ "$stops" -gt 3 ]
    umount disk
}

# assert_survives ASSERTION: every cut ends as before or so, and the last one so.
assert_survives() {
    local cut
    for cut in "$SCRATCH"/cut-*; do
        echo "checking ${cut##*/}"
        mount -o loop "$cut" disk
        safewrite --recover disk
        [[ $cut != *-exit && $(inventory "$SITE") == "$BEFORE" ]] || $1
        assert_no_litter
        umount disk
        rm "$cut"
    done
}

make_disk() {
    mount_filesystem "$TEST_FILESYSTEM" disk
    make_mirror disk/site
}

@test "a power cut at any sync leaves a mirror all old or all new" {
    make_disk
    cut_during fsync true "${MIRROR[@]}"
    assert_success
    assert_survives assert_mirrored
}

@test "so does a power cut when the disk is ahead of the syncs" {
    make_disk
    cut_during renameat,renameat2,unlinkat 'sync -f disk' "${MIRROR[@]}" --verify=true
    assert_success
    assert_survives assert_mirrored
}

@test "a mirror that --verify rejects is all old after a power cut at any sync" {
    make_disk
    cut_during fsync true "${MIRROR[@]}" --verify=false
    assert_failure 4
    assert_survives assert_as_before
}

@test "a lone switch or removal is on disk at the exit" {
    make_disk
    sync -f disk
    safewrite --link=other "$SITE/link-changed"
    safewrite --remove "$SITE/removed"
    WORK=$WORK/disk wait_until copy_image "$SCRATCH/cut"
    umount disk
    mount -o loop "$SCRATCH/cut" disk
    assert_link "$SITE/link-changed" other
    assert_not_exists "$SITE/removed"
}
