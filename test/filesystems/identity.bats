#!/usr/bin/env bats
# Modes, owners and hard links, on the file systems that have them.
# mounts: ext4 overlay bindfs fuse-writeback nfs3 nfs4

load ../lib/common
load mounted

@test "the mode and the owner survive each strategy" {
    make_file f 640 "$ALICE:$TEAM"
    for strategy in atomic inplace rename; do
        run safewrite --json --strategy="$strategy" f <<<"$strategy"
        assert_reports 0 status=ok
        assert_stat "$SERVED/f" '%a %u:%g' "640 $ALICE:$TEAM"
    done
}

@test "a file with another hard link is written in place" {
    make_file f && ln f link
    remount
    run safewrite --json f <<<new
    assert_reports 0 strategy=inplace reason=hardlinks
    assert_content "$SERVED/link" new
}

# On NFS 4 the attribute system.nfs4_acl carries the mode too.
@test "--mode and --owner take effect in an atomic write" {
    make_file f 644
    run safewrite --json --strategy=atomic --mode=600 --owner="$ALICE:$TEAM" f <<<secret
    assert_reports 0 status=ok strategy=atomic
    assert_stat "$SERVED/f" '%a %u:%g' "600 $ALICE:$TEAM"
}

@test "a narrower --mode holds for the backup too" {
    make_file f 644
    safewrite --backup --mode=600 f <<<secret
    assert_stat "$SERVED/f" %a 600
    assert_stat "$SERVED/f~" %a 600
}

@test "no temporary file with content is ever wider than a narrower --mode" {
    make_file f 644
    start_stepping writer fsetxattr,fchmod,fsync safewrite --mode=600 f <<<secret
    for ((stop = 1; ; stop++)); do
        await_stop "$stop" || break
        assert_equal "$(find "$SERVED" -name '.safewrite*' -size +0 -perm /077)" ''
        continue_job writer
    done
    finish writer
    assert_silent_success
    ((stop > 1))
}
