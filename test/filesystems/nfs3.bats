#!/usr/bin/env bats
# The option nolock, which NFS 4 ignores, and the files of the server.
# mounts: nfs3

load ../lib/common
load mounted

@test "a mount that keeps its locks to itself gets a warning" {
    mount_other_client nolock
    run safewrite --json --append "$OTHER/f" <<<new
    assert_reports 0 code=local_lock
}

@test "a setting of the NFS server is written as a stream" {
    run safewrite --json /proc/fs/nfsd/max_connections <<<2000
    assert_reports 0 strategy=stream
    assert_content /proc/fs/nfsd/max_connections 2000
}
