#!/usr/bin/env bats
# The helpers notice when a fault does not fire or there is nothing to check, so no test passes for
# that reason.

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

@test "inject notices that strace wrote no trace" {
    run -125 inject fsync:signal=KILL --no-such-option safewrite f <<<new
    assert_unfired inject=fsync:signal=KILL
}

@test "refute_call fails without a traced call, for a bad pattern, and for a call under -f" {
    run -1 refute_call ^mkdirat
    traced -e trace=mkdirat safewrite f <<<new
    run -1 refute_call ^fsync
    assert_output --partial 'no call was traced'
    traced -f safewrite f <<<new
    refute_call ^mkdirat
    run -1 refute_call '^mkdirat('
    assert_output --partial 'cannot search'
    run -1 refute_call ^fsync
    assert_output --partial 'unexpected call'
}

@test "a missing file or pid satisfies no assertion" {
    run -1 assert_stat missing %a ''
    run -1 assert_identity missing ''
    run -1 assert_unreadable missing env
    run -1 is_gone ''
    assert_output --partial 'needs a pid'
}
