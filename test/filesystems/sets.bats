#!/usr/bin/env bats
# Sets on the file systems of containers and other machines.
# mounts: overlay overlay-rootless sshfs 9p nfs3 nfs4 cifs

load ../lib/common
load mounted

# Members that are replaced, written in place and created on the mount, and one on a local disk.
make_members() {
    mkdir one two
    make_file one/atomic && make_file two/linked && ln two/linked two/link
    make_file "$TMPDIR/local"
    echo old >"$SCRATCH/old" && echo new >"$SCRATCH/new"
    local from=--from=$SCRATCH/new
    SET=(--parents "$from" one/atomic --and "$from" two/linked --and "$from" two/made/created)
    LOCAL=(--and "$from" "$TMPDIR/local")
}

assert_all() {
    assert_stored one/atomic "$SCRATCH/$1" && assert_stored two/linked "$SCRATCH/$1" || return
    # On the server, since a CIFS client cannot open one link while it has a lease through another.
    cmp "$SERVED/two/link" "$SCRATCH/$1" || return
    if [[ $1 == new ]]; then
        assert_stored two/made/created "$SCRATCH/new"
    else
        assert_not_exists "$SERVED/two/made"
    fi
}

@test "a set commits, with a member on a local disk" {
    make_members
    run safewrite --json "${SET[@]}" "${LOCAL[@]}"
    assert_reports 0 strategy=atomic strategy=inplace action=created
    refute_output --partial '"status":"warn"'
    assert_all new
    assert_content "$TMPDIR/local" new
}

@test "a set that --verify rejects goes back" {
    make_members
    run safewrite --json "${SET[@]}" --verify=false
    assert_reports 4 code=verification_failed
    assert_all old
}

@test "a set that is killed half way goes back, from any member" {
    make_members
    for member in one/atomic two/linked two/made/created; do
        kill_at pwrite64,copy_file_range -P two/linked safewrite "${SET[@]}"
        assert_content two/made/created new
        run safewrite --json --recover "$member"
        assert_reports 0 action=recovered
        assert_all old
    done
}

@test "a set that is killed in --verify goes back after a remount, from its local member" {
    make_members
    run -137 safewrite "${SET[@]}" "${LOCAL[@]}" --verify='kill -KILL $PPID'
    remount
    run safewrite --json --recover "$TMPDIR/local"
    assert_reports 0 action=recovered
    assert_all old
    assert_content "$TMPDIR/local" old
}

@test "a directory is copied, and then filtered" {
    mkdir -p "$SCRATCH/tree/sub"
    echo 1 | tee "$SCRATCH/tree/a" >"$SCRATCH/tree/sub/b"
    safewrite --from="$SCRATCH/tree" out
    safewrite -j2 --filter out/a out/sub/b -- sed s/1/2/
    assert_content "$SERVED/out/a" 2
    assert_content "$SERVED/out/sub/b" 2
}

@test "sets in opposite orders, among single writes, lose no update" {
    echo 0 | tee a >b
    race 6 'case $1 in 1 | 4) set a b ;; 2 | 5) set b a ;; *) set b ;; esac
        safewrite -q --lock-timeout=600 --filter "$@" -- '"$INCREMENT"
    assert_silent_success
    assert_content a 4
    assert_content b 6
}
