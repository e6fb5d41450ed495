#!/usr/bin/env bats
# Streams beyond 2 GiB, on the real disk and in an address space far smaller than they are.
# bats file_tags=release-only,all-only

load ../lib/common

SIZE=$((2 * 1024 * 1024 * 1024 + 4097))

stream() {
    yes "$1: a line whose length does not divide a block" | head -c "$SIZE"
}

teardown() {
    rm -f "$TEST_DISK"/{f,g}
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

cached_mib() {
    echo $(($(fincore --bytes --noheadings --output RES "$1") / 1024 / 1024))
}

@test "a large new file mostly leaves the page cache, from a pipe or a file, and is hashed once" {
    cd "$TEST_DISK"
    SIZE=$((600 * 1024 * 1024 + 1))
    digest=$(stream new | sha256sum | cut -c -64)
    run traced -e pread64 safewrite --json --input-sha256="$digest" f < <(stream new)
    assert_ok "sha256=$digest"
    assert [ "$(cached_mib f)" -lt 400 ]
    assert [ "$(awk '/^pread64/ { sum += $NF } END { print int(sum / 2^20) }' "$SCRATCH/trace")" = 600 ]
    run safewrite --json --input-sha256="$digest" --from=f g
    assert_ok "sha256=$digest"
    assert [ "$(cached_mib g)" -lt 400 ]
    cmp g <(stream new)
}

@test "a disk error under a stage that has left the page cache stops a write in place" {
    cd "$TEST_DISK"
    SIZE=$((600 * 1024 * 1024))
    make_file f
    run inject fdatasync:error=EIO safewrite --json --strategy=inplace f < <(stream new)
    assert_error io_error
    assert_content f old
}

@test "a large edit is on disk before its pages are dropped, and EINVAL from the disk is an error" {
    cd "$TEST_DISK"
    SIZE=$((600 * 1024 * 1024))
    stream old >f
    run inject fdatasync:error=EINVAL:when=1 safewrite --json --strategy=inplace --line f <<<new
    assert_error io_error
    refute_call '^fadvise64'
    cmp f <(stream old)
}

@test "the digest of a large input covers its holes" {
    cd "$TEST_DISK"
    echo start >g && truncate -s 100M g && echo middle >>g && truncate -s 200M g
    run safewrite --json --input-sha256="$(sha256sum <g | cut -c -64)" f <g
    assert_ok
    cmp f g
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
