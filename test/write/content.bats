#!/usr/bin/env bats
# Whatever the input is and wherever it comes from, the file holds exactly those bytes.
# strategies: auto inplace

load ../lib/common

@test "a missing file is created, atomically whatever the strategy" {
    run put f <<<new
    assert_ok action=created strategy=atomic reason=null bytes=4 durable=true
    assert_content f new
    assert_entries f
}

@test "success is silent" {
    make_file f
    run safewrite --strategy="$TEST_STRATEGY" f <<<new
    assert_silent_success
    assert_content f new
}

@test "bytes are not decoded or converted" {
    printf '\357\273\277a\r\n\0\377\376\032no newline' >"$SCRATCH/input"
    make_file f
    run put f <"$SCRATCH/input"
    assert_ok bytes=20
    cmp f "$SCRATCH/input"
}

@test "content of a size around any buffer boundary is exact, from a pipe and from a file" {
    make_file f
    for size in 1 511 512 513 4096 131071 131072 131073 9437185 1048576 65537 4095 2; do
        pattern pipe "$size" | put f
        cmp f <(pattern pipe "$size")
        pattern file "$size" >input
        run put f <input
        assert_ok "bytes=$size"
        cmp f input
    done
}

@test "input from a file starts at the current offset, and is consumed" {
    make_file f
    printf 'header\nbody\n' >input
    { read -r _ && put f && cat >rest; } <input
    assert_content f body
    assert_file_empty rest
}

@test "a large input from a file starts at the current offset too" {
    make_file f
    { echo header && pattern body 1000000; } >input
    { read -r _ && put f; } <input
    cmp f <(pattern body 1000000)
}

@test "input from a file that reports no size, or a wrong one, is read whole" {
    for source in /proc/version /sys/devices/system/cpu/possible; do
        make_file f
        put f <"$source"
        assert_content f "$(cat "$source")"
    done
}

@test "a sparse input stays sparse, with holes at the start, in the middle and at the end" {
    truncate -s 1M input && echo middle >>input && truncate -s 3M input
    echo more >>input && truncate -s 5M input
    pattern old 6000000 >f
    run put f <input
    assert_ok bytes=5242880
    cmp f input
    assert [ "$(du -k f | cut -f 1)" -le 256 ]

    make_file log
    put --append log <input
    cmp log <(echo old && cat input)
    assert [ "$(du -k log | cut -f 1)" -le 512 ]
}

@test "input that arrives in pieces is written whole" {
    make_file f
    start_fed writer put f
    feed one
    feed two
    assert_content f old
    end_input
    finish writer
    assert_ok bytes=8
    assert_content f one two
}

@test "a non-blocking pipe is waited for" {
    make_file f
    nonblocking() {
        dd iflag=nonblock count=0 status=none && put f
    }
    start_fed writer nonblocking
    feed one
    feed two
    end_input
    finish writer
    assert_ok
    assert_content f one two
}

@test "the target can be its own input" {
    make_versions 300000 1
    # shellcheck disable=SC2094
    put f <f
    cmp f "$OLD"
}

@test "empty input is refused, for an existing and a missing file" {
    make_file f
    run put f < <(false)
    assert_error empty_input action=none bytes=0
    run put missing </dev/null
    assert_error empty_input
    assert_content f old
    assert_entries f
}

@test "--allow-empty empties a file, or creates an empty one" {
    make_file f
    run put --allow-empty f </dev/null
    assert_ok action=replaced bytes=0
    assert_file_empty f
    run put --allow-empty g </dev/null
    assert_ok action=created
    assert_file_empty g
}

@test "an empty file can be filled" {
    touch f
    run put f <<<new
    assert_ok action=replaced
    assert_content f new
}

@test "input that cannot be read is input_failed" {
    make_file f
    run put f <.
    assert_error input_failed error.errno=EISDIR
    run put --allow-empty f 0>"$SCRATCH/write-only"
    assert_error input_failed error.errno=EBADF
    assert_content f old
}
