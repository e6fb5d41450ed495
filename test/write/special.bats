#!/usr/bin/env bats
# FIFOs, devices and sockets, and the streams that can only be written straight to.
# filesystems: ext4 tmpfs

load ../lib/common

make_socket() {
    python3 -c 'import socket, sys; socket.socket(socket.AF_UNIX).bind(sys.argv[1])' "$1"
}

@test "a FIFO with no reader and a socket are refused at once, and stay" {
    mkfifo fifo && make_socket socket
    for node in fifo socket; do
        run timeout 60 safewrite --json "$node" <<<new
        assert_error not_regular
        assert_stat "$node" %F "$node"
    done
}

@test "a device node is refused without being opened, and stays" {
    require_root
    mknod zero c 1 5
    run traced safewrite --json --special=refuse zero <<<new
    assert_error not_regular
    assert_character_exists zero
    refute_call '"zero", O_(RDWR|WRONLY)'
    assert_calls_in_order '"zero"'
    sed -i /O_PATH/d "$SCRATCH/trace"
    refute_call '^open.*/zero>$'
}

@test "a refusal does not wait for the input" {
    mkfifo fifo
    start_fed writer safewrite --json fifo
    finish writer
    assert_error not_regular
}

@test "--special=replace puts a regular file in its place" {
    mkfifo fifo && make_socket socket
    for node in fifo socket; do
        safewrite --special=replace "$node" <<<new
        assert_stat "$node" %F 'regular file'
        assert_content "$node" new
    done
}

@test "--special=write waits for a FIFO's reader" {
    mkfifo fifo
    pattern new 300000 >input
    start writer safewrite --json --special=write fifo <input
    cmp fifo input
    finish writer
    assert_ok strategy=stream bytes=300000
    assert_fifo_exists fifo
}

@test "--special=write writes to a device, and reports one that is full" {
    require_root
    mknod zero c 1 5
    mknod full c 1 7
    run safewrite --json --special=write zero <<<new
    assert_ok strategy=stream
    run safewrite --json --special=write full <<<new
    assert_error stream_failed error.errno=ENOSPC
}

@test "--special=write reaches whoever listens on a socket" {
    make_socket deserted
    run safewrite --json --special=write deserted <<<new
    assert_error io_error error.errno=ECONNREFUSED
    start listener python3 -c 'import socket
server = socket.create_server("socket", family=socket.AF_UNIX)
open("listening", "w").close()
print(server.accept()[0].makefile().read())'
    wait_until test -e listening
    run safewrite --json --special=write socket <<<new
    assert_ok strategy=stream
    finish listener
    assert_output new
}

@test "--special does not change how a regular file is written" {
    for policy in write replace; do
        make_file f
        run safewrite --json --special="$policy" f <<<new
        assert_ok strategy=atomic
    done
}

@test "stdout is written under each of its names" {
    for name in - /dev/stdout /dev/fd/1 /proc/self/fd/1; do
        run safewrite "$name" <<<new
        assert_success
        assert_output new
    done
    assert_entries
}

@test "an inherited descriptor is used as it is, never reopened" {
    make_file log
    safewrite /dev/stdout <<<one >>log
    assert_content log old one
    safewrite /dev/stderr <<<two 2>>log
    run safewrite --json /dev/fd/5 <<<three 5>>log
    assert_ok strategy=stream bytes=6
    assert_content log old one two three
}

@test "a descriptor that is closed or read-only is an error" {
    make_file f
    run safewrite /dev/fd/5 <<<new 5<f
    assert_failure
    for descriptor in 3 4 5 6 99; do
        run bash -c "safewrite /dev/fd/$descriptor 3>&- 4>&-" <<<new
        assert_failure
    done
    run bash -c 'safewrite - >&-' <<<new
    assert_failure
    assert_content f old
}

@test "a stream gets nothing from input that is rejected" {
    run --separate-stderr safewrite --exec - -- sh -c 'echo partial; exit 1'
    assert_failure 4
    assert_output ''
    run --separate-stderr safewrite --validate=false - <<<new
    assert_failure 4
    assert_output ''
    run --separate-stderr safewrite --dry-run - <<<new
    assert_success
    assert_output ''
}

@test "a reader that goes away is stream_failed" {
    run bash -c 'safewrite - | head -c 1 >/dev/null; exit "${PIPESTATUS[0]}"' < <(pattern a 3000000)
    assert_message 6 'Broken pipe'
}

@test "--json cannot share stdout with the content" {
    for name in - /dev/stdout /dev/fd/1; do
        run safewrite --json "$name" <<<new
        assert_error usage
    done
}

@test "a file called - is ./-" {
    safewrite ./- <<<new
    assert_content ./- new
}

@test "the null device is a stream" {
    require_root
    # A /dev of its own, so that a fault here cannot replace the real one.
    mkdir dev && mknod -m 666 dev/null c 1 3
    run unshare -m sh -c 'mount --bind dev /dev && safewrite --json /dev/null' <<<new
    assert_ok strategy=stream bytes=4
    assert_character_exists dev/null
}

@test "a kernel setting is a stream" {
    require_root
    run unshare -u sh -c 'safewrite --json /proc/sys/kernel/hostname && uname -n >name' <<<sandbox
    assert_ok strategy=stream durable=false
    assert_content name sandbox
}

@test "a value that the kernel rejects is stream_failed" {
    run safewrite --json /proc/self/oom_score_adj <<<nonsense
    assert_error stream_failed error.errno=EINVAL
}

@test "a file on sysfs is a stream" {
    require_root
    mkdir sys
    run unshare --net --mount sh -c 'mount -t sysfs none sys &&
        safewrite --json sys/class/net/lo/mtu && cat sys/class/net/lo/mtu >mtu' <<<1500
    assert_ok strategy=stream
    assert_content mtu 1500
}

@test "a link to a descriptor, such as a container's log file, means that descriptor" {
    make_file log && ln -s /dev/fd/5 link
    run safewrite --json link <<<new 5>>log
    assert_ok strategy=stream
    assert_content log old new
}

@test "a stream refuses what only a file can do, and skips what needs no doing" {
    for option in --backup --mode=600 --owner=0 --verify=true "--if-match=$(sha256_of <<<old)"; do
        run safewrite "$option" - <<<new
        assert_message 2 "${option%%=*}"
    done
    run safewrite --filter - -- echo new
    assert_message 2 --filter
    run safewrite --strategy=atomic - <<<new
    assert_message 1 stream
    run safewrite --if-missing - <<<new
    assert_silent_success
    run safewrite --append - </dev/null
    assert_silent_success
}

@test "a node that is to be replaced has no old content to work on" {
    mkfifo fifo
    run safewrite --json --special=replace --filter fifo -- echo new
    assert_error not_regular
    assert_fifo_exists fifo
}
