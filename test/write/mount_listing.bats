#!/usr/bin/env bats
# Only root in the initial pid namespace asks the kernel for the mounts of all namespaces, so this
# file runs outside the usual one. A list that is incomplete must never hide a mount.
# bats file_tags=host-pids

load ../lib/common

@test "a mount is seen whatever the kernel refuses to list, and among many processes" {
    require_root
    make_file f
    start crowd bash -c 'for i in {1..300}; do sleep 600 & done; echo ready; wait'
    wait_until test -s "$SCRATCH/crowd.output"
    start_container f
    run put --dry-run f <<<new
    assert_ok reason=mounted
    run setpriv --bounding-set=-sys_admin safewrite --json --dry-run f <<<new
    assert_ok reason=mounted
    run refuse --if-made ENOSYS ioctl safewrite --json --dry-run f <<<new
    assert_ok reason=mounted
    run unshare --map-root-user --mount safewrite --json --dry-run f <<<new
    assert_ok reason=mounted
}

# bats test_tags=release-only
@test "a mount outside our chroot is seen" {
    require_root
    mkdir -p root/{proc,usr,etc} && make_file root/f && touch outside
    cp "$(type -P safewrite)" root
    cp -P /lib /lib32 /lib64 root 2>/dev/null || true
    bind_mount /usr root/usr
    bind_mount /proc root/proc
    bind_mount root/f outside
    run env SAFEWRITE_STATE_DIR=/state chroot root /safewrite --json /f <<<new
    assert_ok strategy=inplace reason=mounted
    assert_content outside new
}

kernel_lists_mounts() {
    [[ $(readlink /proc/self/ns/{pid,user} | xargs) == 'pid:[4026531836] user:[4026531837]' ]] &&
        printf '%s\n' 6.12 "$(uname -r)" | sort --version-sort --check=quiet
}

reads_no_table() {
    traced -f safewrite unmounted-file <<<new && ! grep -q '/[0-9]*/mountinfo' "$SCRATCH/trace"
}

# bats test_tags=release-only
@test "root reads the processes' mount tables only for a name that is mounted somewhere" {
    require_root
    make_file $'a b\\040\n' && make_file unmounted-file
    start_container $'a b\\040\n'
    run traced -f safewrite --json $'a b\\040\n' <<<new
    assert_ok reason=mounted
    assert grep -q '/[0-9]*/mountinfo' "$SCRATCH/trace"
    # A mount that changes during the listing, as in another test, sends a run to the tables.
    ! kernel_lists_mounts || wait_until reads_no_table
}
