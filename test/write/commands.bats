#!/usr/bin/env bats
# --exec and --filter: only a command that succeeds changes the target.
# strategies: auto atomic inplace rename

load ../lib/common

setup() {
    common_setup
    make_file f
}

# assert_command_fails EXIT_STATUS COMMAND...
assert_command_fails() {
    for mode in --exec --filter; do
        run put "$mode" f -- "${@:2}"
        assert_error command_failed "error.exit_status=$1"
        assert_content f old
    done
}

@test "--exec writes the command's output, and gives it our stdin" {
    run put --exec f -- tr '[:lower:]' '[:upper:]' <<<new
    assert_ok action=replaced bytes=4
    assert_content f NEW
}

@test "--filter gives the command the old content, and not our stdin" {
    run put --filter f -- sed s/old/new/ <<<ignored
    assert_ok action=replaced
    assert_content f new
}

@test "--filter gives nothing for a missing target" {
    run put --filter g -- wc -c <<<ignored
    assert_ok action=created
    assert_content g 0
}

@test "--filter passes more than a pipe holds" {
    pattern old 3000000 >f
    put --filter f -- sed s/old/new/
    cmp f <(pattern old 3000000 | sed s/old/new/)
}

@test "--filter works with the conditions" {
    run put --filter -C f -- cat
    assert_ok action=unchanged
    run put --filter --if-match="$(sha256_of <<<other)" f -- touch ran
    assert_error target_mismatch
    run put --filter --must-exist g -- touch ran
    assert_error target_missing
    assert_entries f
    put --filter --if-match="$(sha256_of <f)" --backup f -- sed s/old/new/
    assert_content f new
    assert_content f~ old
}

@test "the command runs without a shell, and keeps its stderr" {
    put --exec f -- printf '%s\n' '$HOME' '*' '' 'a b'
    assert_content f '$HOME' '*' '' 'a b'
    put --exec f -- sh -c 'echo new; echo remark >&2' 2>log
    assert_content log remark
}

@test "the command inherits no descriptor, signal state or umask of ours" {
    for probe in 'ls /proc/self/fd' 'grep -E ^(Sig[BI]|Umask) /proc/self/status'; do
        read -ra command <<<"$probe"
        for mode in --exec --filter; do
            put "$mode" f -- "${command[@]}"
            assert_content f "$("${command[@]}")"
        done
    done
}

@test "a command needs no stdin of ours" {
    for mode in --exec --filter; do
        put "$mode" f -- echo "$mode" <&-
        assert_content f "$mode"
    done
}

@test "the command's status is seen even if the caller ignores SIGCHLD" {
    env --ignore-signal=CHLD safewrite --exec f -- echo new
    run env --ignore-signal=CHLD safewrite --json --exec f -- sh -c 'echo partial; exit 3'
    assert_error command_failed error.exit_status=3
    assert_content f new
}

@test "a command that fails or dies half way is command_failed" {
    assert_command_fails 7 sh -c 'echo partial; exit 7'
    assert_command_fails 137 sh -c 'echo partial; kill -KILL $$'
    assert_command_fails 1 false
}

@test "a command that cannot start is command_failed, with status 126 or 127" {
    assert_command_fails 127 no-such-command
    assert_command_fails 126 ./f
}

@test "a command that prints nothing is empty_input, unless --allow-empty is given" {
    for mode in --exec --filter; do
        run put "$mode" f -- true
        assert_error empty_input
        assert_output --partial 'the command exited 0, but printed nothing'
    done
    assert_content f old
    put --filter --allow-empty f -- true
    assert_file_empty f
}

@test "a filter need not read its input" {
    pattern old 3000000 >f
    put --filter f -- echo new
    assert_content f new
}

@test "a filter cannot change the target through its stdin" {
    run put --filter f -- sh -c 'echo damage 2>/dev/null >&0; exit 1'
    assert_error command_failed
    assert_content f old
}

@test "a command that floods is stopped at --max-size" {
    for mode in --exec --filter; do
        run put --max-size=1M "$mode" f -- \
            sh -c 'echo $$ >pid; trap "" PIPE; while :; do yes 2>/dev/null; done'
        assert_error too_large
        is_gone "$(cat pid)"
    done
    assert_content f old
}

@test "output from the command's own children is waited for" {
    start writer safewrite --strategy="$TEST_STRATEGY" --exec f -- \
        sh -c "echo one; { $GATE; echo two; } &"
    await_gate
    # In a subshell $$ is still the command's pid.
    wait_until is_gone "$(cat "$SCRATCH/at-gate")"
    await_blocked writer
    open_gate
    finish writer
    assert_silent_success
    assert_content f one two
}

@test "a change that ignores the lock during --filter is target_changed" {
    for change in 'echo own >f' 'echo own >g; mv g f'; do
        make_file f && touch -d 2001-01-01 f
        run put --filter f -- sh -c "echo new; $change"
        assert_error target_changed
        assert_content f own
    done
}

@test "a target that goes or comes during --filter is target_changed" {
    run put --filter f -- sh -c 'echo new; rm f'
    assert_error target_changed
    run put --filter f -- sh -c 'echo new; echo own >f'
    assert_error target_changed
    assert_content f own
}
