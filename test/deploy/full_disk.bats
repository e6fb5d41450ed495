#!/usr/bin/env bats
# A mirror with a member of each kind, on a disk that is full.
# bats file_tags=release-only,all-only

load deploy

setup() {
    common_setup
    require_root
}

assert_whole_as_status_says() {
    if ((status == 0)); then
        assert_mirrored
    else
        assert_message 1 'No space left'
        assert_as_before
    fi
    assert_no_litter
}

fill() (
    cd disk && fill_filesystem
)

@test "a mirror is all old or all new, however little room or few inodes there are" {
    mount_filesystem ext4 disk 8M
    make_mirror disk/site
    for ((blocks = 0, status = 1; status != 0; blocks++)); do
        fill
        truncate -s "-$((blocks * 4096))" disk/filler && sync -f disk
        run safewrite -q "${MIRROR[@]}" --verify=true
        assert_whole_as_status_says
        assert [ "$blocks" -lt 60 ]
    done
    assert [ "$blocks" -gt 2 ]

    mount_filesystem tmpfs memory
    make_mirror memory/site
    used=$(df --output=iused memory | tail -n 1)
    for ((inodes = used, status = 1; status != 0; inodes++)); do
        mount -o "remount,nr_inodes=$inodes" memory
        run safewrite -q "${MIRROR[@]}" --verify=true
        assert_whole_as_status_says
        assert [ "$inodes" -lt 100 ]
    done
    assert [ "$inodes" -gt $((used + 1)) ]
}

@test "a rollback, a recovery and a lone removal need no room" {
    mount_filesystem ext4 disk 8M
    make_mirror disk/site
    for ending in false 'kill -KILL $PPID'; do
        rm -f disk/filler "$SCRATCH"/{at-gate,gate-open}
        start writer safewrite "${MIRROR[@]}" --verify="$GATE; $ending"
        await_gate
        fill
        open_gate
        finish writer
        safewrite -q --recover disk
        assert_as_before
    done
    fill
    safewrite --remove disk/filler
}
