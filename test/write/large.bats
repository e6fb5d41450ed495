#!/usr/bin/env bats
# Streams beyond 2 GiB, on the real disk and in an address space far smaller than they are.
# bats file_tags=release-only,all-only

load ../lib/common

SIZE=$((2 * 1024 * 1024 * 1024 + 4097))

stream() {
    yes "$1: a line whose length does not divide a block" | head -c "$SIZE"
}

teardown() {
    rm -f "$TEST_DISK/f"
    common_teardown
}

@test "a 2 GiB stream is written, and appended to" {
    cd "$TEST_DISK"
    make_file f
    run prlimit --as=33554432 safewrite --json f < <(stream new)
    assert_ok strategy=atomic "bytes=$SIZE"
    safewrite --append f <<<tail
    cmp f <(stream new && echo tail)
}

@test "a 2 GiB stream is written in place" {
    cd "$TEST_DISK"
    make_file f
    run prlimit --as=33554432 safewrite --json --strategy=inplace f < <(stream new)
    assert_ok strategy=inplace "bytes=$SIZE"
    cmp f <(stream new)
    assert_entries f
}

@test "a large undo copy is dropped from the page cache as it is written, and restores the file" {
    cd "$TEST_DISK"
    SIZE=$((200 * 1024 * 1024))
    stream old >f
    run -137 inject copy_file_range:signal=KILL:when=20 \
        safewrite --strategy=inplace f < <(stream new)
    assert_calls_in_order '^fadvise64.*POSIX_FADV_DONTNEED\) = 0' '^copy_file_range'
    refute_call '^fadvise64\([0-9]+<[^>]*/f>'
    run -1 cmp -s f <(stream old)
    safewrite --quiet --recover f
    cmp f <(stream old)
    assert_entries f
}
