#!/usr/bin/env bats
# One of a set's two disks is full, at each stage of the write and of its recovery.
# bats file_tags=release-only,all-only

load ../lib/common
load set

setup() {
    common_setup
    require_root
    mount_filesystem ext4 one 8M
    mount_filesystem ext4 two 8M
    make_set
}

fill() (
    cd "$1" || exit
    fill_filesystem
    assert [ "$(stat -f -c %a .)" -le 1 ]
)

start_afresh() {
    rm -rf {one,two}/{filler,atomic,link*,made}
    make_set
}

assert_whole_as_status_says() {
    if ((status == 0)); then
        assert_all_new
    else
        assert_message 1 'No space left'
        assert_all_old
    fi
    assert_no_litter
}

# With a block more each time, the space runs out at each allocation in turn.
@test "a set is all old or all new, however little room either disk has" {
    for disk in one two; do
        for ((blocks = 0, status = 1; status != 0; blocks++)); do
            echo "$blocks blocks on $disk"
            fill "$disk"
            truncate -s "-$((blocks * 4096))" "$disk/filler" && sync -f "$disk"
            run safewrite -q "${SET[@]}"
            assert_whole_as_status_says
            assert [ "$blocks" -lt 40 ]
        done
        assert [ "$blocks" -gt 2 ]
        start_afresh
    done
}

@test "a set is all old or all new, however few inodes either disk has" {
    for disk in one two; do
        mount_filesystem tmpfs "$disk"
        make_set
        used=$(df --output=iused "$disk" | tail -n 1)
        for ((inodes = used, status = 1; status != 0; inodes++)); do
            echo "$inodes inodes on $disk"
            mount -o "remount,nr_inodes=$inodes" "$disk"
            run safewrite -q "${SET[@]}"
            assert_whole_as_status_says
            assert [ "$inodes" -lt 40 ]
        done
        assert [ "$inodes" -gt $((used + 1)) ]
        umount "$disk"
        start_afresh
    done
}

@test "a set is all old or all new, after whichever sync both disks fill up" {
    traced -e trace=fsync safewrite "${SET[@]}"
    syncs=$(grep -c ^fsync "$SCRATCH/trace")
    for ((sync = 1; sync <= syncs; sync++)); do
        echo "after sync $sync"
        start_afresh
        pause_after "fsync:when=$sync" safewrite -q "${SET[@]}"
        fill one
        fill two
        resume
        assert_whole_as_status_says
    done
}

@test "a rollback needs no room" {
    start writer safewrite "${SET[@]}" --verify="$GATE; false"
    await_gate
    fill one
    fill two
    open_gate
    finish writer
    assert_failure 4
    assert_all_old
}

@test "a recovery needs no room, from any member" {
    for member in "${MEMBERS[@]}"; do
        interrupt_set mixed
        fill one
        fill two
        safewrite -q --recover "$member"
        assert_all_old
        start_afresh
    done
}
