#!/usr/bin/env bats
# The power goes at each sync of a set on two disks, and just after its exit. What the disks held at
# that moment is a copy of each mounted image, which lacks all that was only in the page cache.
# filesystems: ext4 xfs btrfs
# bats file_tags=release-only,all-only

load ../lib/common
load set

declare -gA IMAGES

setup() {
    common_setup
    require_root
    for disk in one two; do
        mount_filesystem "$TEST_FILESYSTEM" "$disk"
        IMAGES[$disk]=$BACKING
    done
    make_set
}

# The run is stopped, and waits for no write, so the two copies are of one moment.
copy_disks() {
    local disk
    for disk in one two; do
        WORK=$WORK/$disk BACKING=${IMAGES[$disk]} wait_until copy_image "$SCRATCH/cut-$1.$disk"
    done
}

# cut_during CALLS AT_EACH_STOP ARG...: keeps the disks at each of the CALLS, and at the exit.
cut_during() {
    local stops=0
    sync -f one two
    start_stepping writer "$1" safewrite "${@:3}"
    while await_stop $((++stops)); do
        $2
        copy_disks "$stops"
        continue_job writer
    done
    finish writer
    copy_disks exit
    assert [ "$stops" -gt 3 ]
    umount one two
}

# assert_survives old|new: every cut ends all old or all so, and the last is so before any recovery.
assert_survives() {
    local cut member turn=0 settled
    for cut in "$SCRATCH"/cut-*.one; do
        cut=${cut%.one}
        echo "checking ${cut##*/}"
        mount -o loop "$cut.one" one
        mount -o loop "$cut.two" two
        [[ $cut != *-exit ]] || assert_equal "$(contents)" "$(contents_if "$1")"
        member=${MEMBERS[turn++ % 3]}
        [[ -d ${member%/*} ]] || member=one/atomic
        safewrite --recover "$member"
        settled=$(contents)
        [[ $cut != *-exit && $settled == "$(contents_if old)" ]] ||
            assert_equal "$settled" "$(contents_if "$1")"
        safewrite --recover one two
        assert_equal "$(contents)" "$settled"
        assert_equal "$(identities)" "$IDENTITIES"
        assert_no_litter
        umount one two
        rm "$cut".*
    done
}

contents() {
    grep -s '' "${MEMBERS[@]}" || true
}

contents_if() {
    printf "%s:$1\n" "${MEMBERS[@]}" | grep -vx two/made/created:old
}

@test "a power cut leaves a set all old or all new" {
    cut_during fsync,fdatasync true "${SET[@]}"
    assert_success
    assert_survives new
}

@test "a set that --verify rejects is all old after a power cut at any point" {
    cut_during fsync,fdatasync true "${SET[@]}" --verify=false
    assert_failure 4
    assert_survives old
}

@test "a set survives a power cut when one disk is ahead of the other" {
    cut_during renameat,renameat2,unlinkat 'sync -f one' "${SET[@]}"
    assert_success
    assert_survives new
}

@test "a recovery that a power cut interrupts can be run again" {
    interrupt_set unverified
    cut_during fsync,fdatasync true --recover two/linked
    assert_success
    assert_survives old
}
