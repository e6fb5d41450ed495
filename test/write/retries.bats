#!/usr/bin/env bats
# A write starts again, or waits, only where that can lose nothing and block nobody.

load ../lib/common

setup() {
    common_setup
    make_file f
}

@test "a stale handle in the middle of the input does not start again with the rest" {
    run inject pwrite64:error=ESTALE:when=2 safewrite --json f < <(pattern new 400000)
    assert_error io_error error.errno=ESTALE
    assert_content f old
}

@test "a stale handle while the input is checked does not skip the check" {
    traced safewrite --input-sha256="$(sha256_of <<<other)" f <<<other
    call=$(grep '^pread64' "$SCRATCH/trace" | grep -n -m 1 '"other' | cut -d: -f1)
    run inject "pread64:error=ESTALE:when=$call" \
        safewrite --json --input-sha256="$(sha256_of <<<other)" f <<<newer
    assert_error io_error error.errno=ESTALE
    assert_content f other
}

@test "a stale handle at the sync does not start again with content that may be lost" {
    run inject fsync:error=ESTALE:when=1 safewrite --json f <<<new
    assert_error io_error
    assert_content f old
}

@test "a condition that holds does not wait for a producer that has the lock" {
    pattern old 400000 >f
    for option in --must-exist "--if-match=$(sha256_of <f)"; do
        produce() {
            flock --shared f sh -c 'touch "$0"; cat f' "$SCRATCH/locked"
        }
        consume() {
            wait_until test -e "$SCRATCH/locked"
            safewrite -w 20 "$option" f
        }
        produce | consume
        cmp f <(pattern old 400000)
        rm "$SCRATCH/locked"
    done
}

@test "a waiter that has been stopped does not make the next one fail" {
    hold_lock f
    start first safewrite f <<<first
    wait_until test -s "$SCRATCH/first.output"
    kill -STOP "$(pid_of first)"
    wait_until grep -q '^State:.T' "/proc/$(pid_of first)/status"
    start second safewrite -q -w 3 f <<<second
    wait_until sh -c 'grep -q -e "-> FLOCK.* $0 " /proc/locks' "$(pid_of second)"
    release_lock
    finish second
    assert_success
    assert_content f second
    kill -CONT "$(pid_of first)"
    finish first
    assert_content f first
}

@test "a signal just before the --verify script starts reaches it" {
    run inject signalfd4:signal=TERM safewrite --verify='exec sleep 600' f <<<new
    assert_failure 143
    assert_content f old
}

@test "a mode of --recover without its equals sign, and a mode without its comma, are refused" {
    run safewrite --recover discard f
    assert_message 2 'recover=discard'
    run safewrite --mode=u=rwgo= f <<<new
    assert_message 2 comma
    assert_content f old
}

@test "--must-change fails for a file that it cannot read" {
    make_home_file 200
    run as_alice safewrite --json --must-change f <<<old
    assert_error permission_denied
}

@test "a diff that cannot be printed is reported" {
    run sh -c 'safewrite --diff f >/dev/full' <<<new
    assert_success
    assert_output --partial 'cannot print the diff'
}
