#!/usr/bin/env bats
# Writes that are killed, on every kind of file system.
# mounts: ext4 overlay overlay-rootless bindfs fuse-writeback sshfs 9p nfs3 nfs4 cifs cifs-nobrl vfat

load ../lib/common
load mounted

@test "--recover restores the old content after a kill in place" {
    interrupt_write
    run safewrite --json --recover f
    assert_reports 0 action=recovered
    assert_stored f "$OLD"
}

# FAT numbers its inodes anew on each mount.
@test "--recover restores the old content after a kill and a remount" {
    interrupt_write
    remount
    run safewrite --json --recover f
    assert_reports 0 action=recovered
    assert_stored f "$OLD"
}

@test "the next append takes back half of one that was killed" {
    make_versions 20000 30000
    kill_at fsync,fdatasync -P f safewrite --append f <"$NEW"
    truncate -s 32768 f
    run safewrite --json --append --exec f -- echo more
    assert_reports 0 code=recovered
    echo more >>"$OLD"
    assert_stored f "$OLD"
}

@test "a run that is killed holding the lock blocks nobody, and the next write clears its files" {
    make_file f
    for target in f missing; do
        run safewrite --filter "$target" -- sh -c 'echo half; kill -KILL $PPID'
        assert_failure 137
        safewrite -q --append "$target" <<<next
    done
    assert_content f old next
    assert_content missing next
}

@test "a run that is killed just before its rename leaves the old content" {
    make_file f
    kill_at renameat,renameat2 safewrite --strategy="$ATOMIC" f <<<new
    assert_content f old
    safewrite --strategy="$ATOMIC" f <<<next
    assert_content f next
}
