#!/usr/bin/env bats
# What a write costs, in things that can be counted. Times are in the benchmark.
# bats file_tags=release-only

load ../lib/common
load ../sets/set

# assert_call_count LEAST MOST: of the calls from main() on, whose first asks about stdin.
assert_call_count() {
    local count
    count=$(sed -n '/^fcntl(0<.*F_GETFD/,$p' "$SCRATCH/trace" | grep -c '^[a-z0-9_]*(') ||
        fail "the trace does not show the start of main()" || return
    ((count >= $1 && count <= $2)) || fail "$count calls, not $1 to $2"
}

@test "a small write makes at most 150 system calls, walks its path once and leaves the mount tables to a thread" {
    # That id also stands for every unmapped one, so safewrite has to read the id maps.
    ((EUID != 65534)) || skip "needs another user than nobody"
    make_file f
    echo new >"$SCRATCH/new"
    traced safewrite --no-sync f <"$SCRATCH/new"
    assert_call_count 10 150
    assert_equal "$(grep -c '"f", .*O_PATH' "$SCRATCH/trace")" 1
    ((EUID != 0)) || refute_call mountinfo
}

@test "an unchanged member of a tree costs at most 20 system calls" {
    make_files 200 source && make_files 200 target
    traced safewrite --no-sync -C --from=source target
    assert_call_count 200 $((200 * 20))
}

@test "an unchanged member of a mirror costs at most 24 system calls, however deep it lies" {
    mkdir -p {source,target}/a/b/c
    make_files 400 source/a/b/c && make_files 400 target/a/b/c
    traced safewrite --no-sync -C --delete --from=source target
    assert_call_count 400 $((400 * 24))
}

@test "a run that waits for the lock blocks in one call" {
    make_file f
    hold_lock f
    run traced safewrite -w 1.5 f <<<new
    assert_failure 3
    assert_equal "$(grep -c '^flock(.*, LOCK_EX)' "$SCRATCH/trace")" 1
}

@test "a run that waits for the lock has given its large pipe back" {
    make_file f
    hold_lock f
    start writer safewrite f < <(pattern new 2000000)
    wait_until test -s "$SCRATCH/writer.output"
    size=$(python3 -c 'import fcntl, os, sys
print(fcntl.fcntl(os.open(sys.argv[1], os.O_RDONLY | os.O_NONBLOCK), fcntl.F_GETPIPE_SZ))' \
        "/proc/$(pid_of writer)/fd/0")
    assert [ "$size" -le 65536 ]
    release_lock
    finish writer
    assert_success
}
