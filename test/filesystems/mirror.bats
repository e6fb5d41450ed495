#!/usr/bin/env bats
# Removals, links and directories on every file system.
# mounts: ext4 overlay overlay-rootless bindfs fuse-writeback sshfs 9p nfs3 nfs4 cifs cifs-nobrl vfat

load ../lib/common
load mounted

@test "a mirror with a member of each kind is rejected, killed and recovered, and then applied" {
    mkdir -p site/goes "$SCRATCH/tree/empty"
    echo new | tee "$SCRATCH"/tree/{created,replaced} >"$SCRATCH/tree/in-place"
    echo old | tee site/{replaced,in-place,removed} >site/goes/file
    [[ $TEST_MOUNT == vfat ]] || ln site/in-place other-name
    if ! is_cifs && [[ $TEST_MOUNT != vfat ]]; then # these have no symbolic links
        ln -s created "$SCRATCH/tree/made" && ln -s created "$SCRATCH/tree/changed"
        ln -s removed site/changed && ln -s file site/goes/link
    fi
    cp -a site "$SCRATCH/before"
    inode=$(stat -c %i "$SERVED/site/removed")
    mirror=(--from="$SCRATCH/tree" --delete site)

    run -4 safewrite "${mirror[@]}" --verify=false
    diff -r --no-dereference "$SCRATCH/before" site
    run -137 safewrite "${mirror[@]}" --verify='kill -KILL $PPID'
    remount
    safewrite -q --recover site
    diff -r --no-dereference "$SCRATCH/before" site
    [[ $TEST_MOUNT == vfat ]] || assert_stat "$SERVED/site/removed" %i "$inode"
    run safewrite "${mirror[@]}"
    assert_silent_success
    diff -r --no-dereference "$SCRATCH/tree" site
}
