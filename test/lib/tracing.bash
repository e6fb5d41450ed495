# Watching, failing and pausing system calls with strace.

# traced [STRACE_OPTION]... COMMAND...: logs to $SCRATCH/trace, with descriptors shown as paths.
# `-P PATH` narrows the log, the injections and their `when=N` counts to the calls on one file.
traced() {
    # LeakSanitizer uses ptrace itself.
    ASAN_OPTIONS=$ASAN_OPTIONS:detect_leaks=0 \
        strace --quiet=attach,path-resolution -y -o "$SCRATCH/trace" "$@"
}

# has_fired CALLS:ACTION[:when=N]: the trace shows that this injection took place.
has_fired() {
    local calls=${1%%:*} call when=1 pid='^([0-9]+ +)?'
    if [[ $1 != *:signal=* ]]; then
        grep -qE "$pid(<\.\.\. )?(${calls//,/|})[( ].*\(INJECTED\)" "$SCRATCH/trace"
        return
    fi
    # strace marks no call for a signal, and counts each of the calls by itself.
    [[ ! $1 =~ when=([0-9]+) ]] || when=${BASH_REMATCH[1]}
    for call in ${calls//,/ }; do
        [[ $(grep -cE "$pid$call\(" "$SCRATCH/trace") -lt $when ]] || return 0
    done
    return 1
}

# inject CALLS:ACTION[:when=N] [STRACE_OPTION]... COMMAND...
# For example: inject fsync:error=EIO:when=2 safewrite f. Unless this fault fires, and each that an
# `-e inject=` adds, it exits 125 and the test fails, even if `run` hides that status.
inject() {
    local result=0 word
    traced -e "inject=$1" "${@:2}" || result=$?
    for word in "inject=$1" "${@:2}"; do
        if [[ $word == inject=* ]] && ! has_fired "${word#inject=}"; then
            echo "never fired: $word" | tee "$(mktemp -p "$UNFIRED_FAULTS")" >&2
            result=125
        fi
    done
    return "$result"
}

# kill_at CALLS[:when=N] [STRACE_OPTION]... COMMAND...: COMMAND is killed as it makes that call,
# which has no effect, and leaves some file of its own behind.
kill_at() {
    run inject "$1:signal=KILL" "${@:2}"
    assert_failure 137 && assert_litter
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

# Prints the trace without the pids that -f adds. Fails if it is missing or shows no call.
read_trace() {
    grep -qsE '^([0-9]+ +)?[a-z0-9_]+\(' "$SCRATCH/trace" || fail "no call was traced" || return
    sed -E 's/^[0-9]+ +//' "$SCRATCH/trace"
}

# refute_call REGEX: the trace shows some call, and none that matches. The caller must trace with
# options that would show it: -P hides a call that names the file only inside a structure, and the
# calls of a thread need -f.
refute_call() {
    local trace found result=0
    trace=$(read_trace) || return
    found=$(grep -aE -- "$1" <<<"$trace") || result=$?
    ((result != 0)) || fail "unexpected call: $found" || return
    ((result == 1)) || fail "cannot search for: $1"
}
