#!/usr/bin/env bats
# A signal during --verify goes to the script, and the script's answer decides the write.
# strategies: atomic inplace

load ../lib/common

setup() {
    common_setup
    make_file f
}

# start_verifying SCRIPT [ARG]...: returns once SCRIPT is at the gate, which is never opened.
start_verifying() {
    rm -f "$SCRATCH"/{at-gate,caught}
    start writer safewrite --json --strategy="$TEST_STRATEGY" --verify="exec 2>/dev/null; $1" \
        "${@:2}" f <<<new
    await_gate
}

# send SIGNAL [-]: to the writer alone, or to its whole group as a terminal does. Awaits its end.
send() {
    kill "-$1" -- "${2:-}$(pid_of writer)"
    wait_until is_gone "$(pid_of writer)"
    finish writer
}

assert_interrupted() {
    assert_failure $((128 + $(kill -l "$1")))
    assert_fields error.code=interrupted
    assert_content f old
    assert_entries f
}

@test "a signal ends a hung verifier, and the write is rolled back" {
    for signal in INT TERM; do
        start_verifying "$GATE" --backup
        send "$signal"
        assert_interrupted "$signal"
        assert is_gone "$(cat "$SCRATCH/at-gate")"
    done
}

@test "Ctrl-C during --verify is an interruption, not a failed verification" {
    start_verifying "$GATE"
    send INT -
    assert_interrupted INT
}

@test "a run that is interrupted during --verify really dies of the signal" {
    start writer traced safewrite --strategy="$TEST_STRATEGY" \
        --verify="kill -TERM \$PPID; $GATE" f <<<new
    wait_until grep -qs '^+++' "$SCRATCH/trace"
    finish writer
    assert_calls_in_order '^\+\+\+ killed by SIGTERM'
    assert_content f old
}

@test "the verifier's descendants get the very signal that was sent" {
    for signal in INT TERM; do
        export INNER="trap 'touch \"\$SCRATCH/caught\"; exit 1' $signal; $GATE"
        start_verifying "trap : $signal; sh -c \"\$INNER\"; false"
        send "$signal"
        assert_interrupted "$signal"
        assert_exists "$SCRATCH/caught"
    done
}

@test "the write stands if the verifier takes the signal and succeeds" {
    for signal in INT TERM; do
        make_file f
        start_verifying "trap 'exit 0' $signal; $GATE" --backup
        send "$signal"
        assert_ok action=replaced durable=true
        assert_content f new
        assert_content f~ old
    done
}

@test "a verifier that ignores the signal is waited for" {
    start_verifying "trap 'touch \"\$SCRATCH/caught\"' TERM; $GATE"
    kill -TERM "$(pid_of writer)"
    wait_until test -e "$SCRATCH/caught"
    open_gate
    finish writer
    assert_ok action=replaced
}

@test "a new file whose verifier is interrupted is removed" {
    rm f
    start_verifying "$GATE"
    send TERM
    assert_failure 143
    assert_entries
}

# at_terminal SCRIPT: runs the write at a terminal, types Ctrl-C at the gate, and prints its status.
at_terminal() {
    python3 - "$TEST_STRATEGY" "$1" <<'END'
import os, pty, sys, time
pid, terminal = pty.fork()
if pid == 0:
    os.execlp("safewrite", "safewrite", f"--strategy={sys.argv[1]}", f"--verify={sys.argv[2]}",
              "--exec", "f", "--", "echo", "new")
while not os.path.exists(os.environ["SCRATCH"] + "/at-gate"):
    time.sleep(0.01)
os.write(terminal, b"\3")
print(os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))
END
}

@test "Ctrl-C reaches a verifier that has a process group of its own" {
    run at_terminal 'exec timeout 30 sh -c "$GATE"'
    assert_output -2
    assert_content f old
}
