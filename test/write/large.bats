#!/usr/bin/env bats
# Streams beyond 2 GiB, on the real disk and in an address space far smaller than they are.
# bats file_tags=release-only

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
