#!/usr/bin/env bats
# A signal before the commit undoes everything; one during it waits for the end.
# strategies: atomic inplace

load ../lib/common

setup() {
    common_setup
    make_file f
    WRITE=(safewrite --strategy="$TEST_STRATEGY")
}

# assert_dies_of SIGNAL: sends it to the writer alone, which leaves all as it was.
assert_dies_of() {
    kill "-$1" "$(pid_of writer)"
    finish writer
    assert_failure $((128 + $(kill -l "$1")))
    assert_content f old
    assert_entries f
    assert_no_litter
}

# assert_ends_command SIGNAL: the same, while a command of the writer's is at the gate.
assert_ends_command() {
    await_gate
    assert_dies_of "$1"
    wait_until is_gone "$(cat "$SCRATCH/at-gate")"
    rm "$SCRATCH/at-gate"
}

@test "a signal while the input is read changes nothing" {
    for signal in INT TERM HUP; do
        start_fed writer "${WRITE[@]}" f
        feed new
        assert_dies_of "$signal"
    done
}

@test "a signal while the input is read leaves no named file and no new directory" {
    start_fed writer refuse EOPNOTSUPP O_TMPFILE "${WRITE[@]}" f
    feed new
    assert_dies_of TERM
    start_fed writer "${WRITE[@]}" --parents a/b/f
    feed new
    assert_dies_of TERM
}

@test "a signal stops the reading of input that never pauses" {
    run inject read:signal=TERM:when=20 "${WRITE[@]}" --max-size=200M f </dev/zero
    assert_failure 143
    assert_content f old
}

@test "the process really dies of the signal" {
    run inject read:signal=INT -P /dev/zero "${WRITE[@]}" --max-size=200M f </dev/zero
    assert_calls_in_order '^\+\+\+ killed by SIGINT'
}

@test "a signal while a command runs ends the command too" {
    for signal in INT TERM HUP; do
        start writer "${WRITE[@]}" --exec f -- sh -c "echo new; $GATE"
        assert_ends_command "$signal"
    done
}

@test "a signal ends a command that has closed its output" {
    start writer "${WRITE[@]}" --exec f -- sh -c "echo new; exec >&-; $GATE"
    assert_ends_command TERM
}

@test "a signal ends the run, and a command that ignores the signal" {
    start writer "${WRITE[@]}" --exec f -- sh -c "trap '' TERM; $GATE"
    assert_ends_command TERM
}

@test "a signal ends a filter that holds the lock on a missing target" {
    start writer "${WRITE[@]}" --filter missing -- sh -c "$GATE"
    assert_ends_command TERM
}

@test "a signal while the validator runs ends the validator too" {
    start writer "${WRITE[@]}" --validate="$GATE" f <<<new
    assert_ends_command INT
}

@test "a signal ends the wait for the lock" {
    hold_lock f
    start writer "${WRITE[@]}" f <<<new
    wait_until test -s "$SCRATCH/writer.output"
    assert_dies_of TERM
}

@test "a signal ends the wait for a FIFO's reader" {
    mkfifo "$SCRATCH/fifo"
    start_fed writer safewrite --special=write "$SCRATCH/fifo"
    feed new
    end_input
    await_blocked writer
    assert_dies_of TERM
}

@test "a signal that the caller ignores stays ignored" {
    start_fed writer env --ignore-signal=HUP "${WRITE[@]}" f
    feed new
    kill -HUP "$(pid_of writer)"
    feed more
    end_input
    finish writer
    assert_silent_success
    assert_content f new more
}

@test "a commit that has begun is finished and reported" {
    for signal in INT TERM HUP; do
        run inject "pwrite64,renameat,renameat2:signal=$signal" -P f \
            "${WRITE[@]}" --json f < <(pattern "$signal" 100000)
        assert_ok action=replaced durable=true
        cmp f <(pattern "$signal" 100000)
    done
}

@test "a signal during --verify ends in a state that the exit status reports" {
    start writer "${WRITE[@]}" --verify="$GATE" f <<<new
    await_gate
    kill -TERM "$(pid_of writer)"
    open_gate
    finish writer
    assert_regex "$status $(cat f)" '^(0 new|143 old)$'
}

@test "a closed pipe on stdout or stderr does not stop a write" {
    mkfifo "$SCRATCH/pipe"
    exec 5<>"$SCRATCH/pipe"
    exec 6>"$SCRATCH/pipe" 5<&-
    "${WRITE[@]}" --verbose f <<<one 2>&6
    assert_content f one
    "${WRITE[@]}" --json f <<<two >&6
    assert_content f two
}

@test "the command's own children end too, and the caller's do not" {
    start writer sh -c 'sleep 600 & echo $! >"$SCRATCH/bystander"; exec "$@"' sh \
        "${WRITE[@]}" --exec f -- sh -c "sh -c '$GATE' & wait"
    assert_ends_command TERM
    refute is_gone "$(cat "$SCRATCH/bystander")"
    kill "$(cat "$SCRATCH/bystander")"
}

@test "a signal at the last sync before the commit still stops it" {
    run inject fsync:signal=TERM:when=1 "${WRITE[@]}" --backup f < <(pattern new 300000)
    assert_failure 143
    assert_content f old
    assert_entries f
}
