#!/usr/bin/env bats
# The helpers that inject faults notice when theirs does not fire, so no test passes for that reason.

load ../lib/common

# assert_unfired REGEX: takes back the note that would fail this test.
assert_unfired() {
    assert_regex "$(cat "$UNFIRED_FAULTS"/*)" "^never fired: $1\$"
    rm "$UNFIRED_FAULTS"/*
}

@test "inject notices an error or a signal at a call that is never made" {
    for fault in mkdirat:error=EIO fsync:error=EIO:when=99 fsync:signal=KILL:when=99; do
        # The command's SIGCHLD is in the trace too.
        run -125 inject "$fault" safewrite --exec f -- echo new
        assert_unfired "inject=$fault"
    done
}

@test "inject notices that a second fault does not fire, though the first does" {
    run -125 inject fsync:error=EIO -e inject=mkdirat:error=EIO safewrite f <<<new
    assert_unfired inject=mkdirat:error=EIO
}

@test "refuse notices a call that is never made" {
    refuse ENOSYS mkdirat safewrite f <<<new
    assert_unfired 'refuse mkdirat'
}
