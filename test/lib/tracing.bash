# Watching, failing and pausing system calls with strace.

# traced [STRACE_OPTION]... COMMAND...: logs to $SCRATCH/trace, with descriptors shown as paths.
# `-P PATH` narrows the log, the injections and their `when=N` counts to the calls on one file.
traced() {
    # LeakSanitizer uses ptrace itself.
    ASAN_OPTIONS=$ASAN_OPTIONS:detect_leaks=0 \
        strace --quiet=attach,path-resolution -y -o "$SCRATCH/trace" "$@"
}

# inject CALLS:ACTION[:when=N] [STRACE_OPTION]... COMMAND...
# For example: inject fsync:error=EIO:when=2 safewrite f. Exits 125 if no such call was made.
inject() {
    local result=0
    traced -e "inject=$1" "${@:2}" || result=$?
    if ! grep -qE '\(INJECTED\)|^--- SIG|^\+\+\+ killed' "$SCRATCH/trace"; then
        echo "never injected: $1" >&2
        return 125
    fi
    return "$result"
}

# start_stepping JOB CALLS[:when=N] [STRACE_OPTION]... COMMAND...
# Starts COMMAND so that it stops after each of those calls: see await_stop and continue_job.
start_stepping() {
    rm -f "$SCRATCH/trace"
    start "$1" traced -e "inject=$2:signal=STOP" "${@:3}"
}

# pause_after CALLS[:when=N] [STRACE_OPTION]... COMMAND...
# Starts COMMAND and returns once it has stopped, just after that call. `resume` lets it finish.
pause_after() {
    local calls=${1%%:*} when=when=1
    [[ $1 != *:* ]] || when=${1#*:}
    start_stepping paused "$calls:$when" "${@:2}"
    await_stop 1 || fail "never stopped after $1: $(cat "$SCRATCH/paused.output")"
}

resume() {
    continue_job paused
    finish paused
}

continue_job() {
    kill -CONT -- "-$(pid_of "$1")"
}

has_stopped() {
    [[ $(grep -cs 'stopped by SIGSTOP' "$SCRATCH/trace") -ge $1 ]]
}

has_stopped_or_ended() {
    has_stopped "$1" || grep -qs '^+++' "$SCRATCH/trace"
}

# await_stop N: waits for the Nth injected SIGSTOP; fails if the traced command ends first.
await_stop() {
    wait_until has_stopped_or_ended "$1" && has_stopped "$1"
}

# assert_calls_in_order REGEX...: the trace has a line for each, in this order.
assert_calls_in_order() {
    local line
    while (($#)) && read -r line; do
        [[ ! $line =~ $1 ]] || shift
    done <"$SCRATCH/trace"
    (($# == 0)) || fail "missing or out of order: $1"$'\n'"$(tail -n 100 "$SCRATCH/trace")"
}

# refute_call REGEX
refute_call() {
    local found
    found=$(grep -E "$1" "$SCRATCH/trace") || return 0
    fail "unexpected call: $found"
}
