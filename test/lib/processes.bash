# Commands in the background, and waiting for events rather than for time to pass.

declare -gA background_jobs=()

# wait_until COMMAND...: polls until it succeeds. The deadline only turns a hang into a failure.
wait_until() {
    local deadline=$((SECONDS + 60))
    until "$@"; do
        ((SECONDS < deadline)) || fail "gave up waiting for: $*" || return
        sleep 0.01
    done
}

# start JOB COMMAND...: runs COMMAND in the background, on the caller's stdin, in a process group
# of its own. `finish JOB` then sets $status, $output and $lines as `run` does.
start() {
    set -m
    (
        trap - ERR DEBUG
        exec 3>&- 4>&- 7>&- 8>&-
        [[ $(type -t "$2") == function ]] || exec "${@:2}"
        "${@:2}"
    ) <&0 &>"$SCRATCH/$1.output" &
    set +m
    background_jobs[$1]=$!
}

finish() {
    local job_status=0
    wait "${background_jobs[$1]}" 2>/dev/null || job_status=$?
    unset "background_jobs[$1]"
    run cat "$SCRATCH/$1.output"
    # shellcheck disable=SC2034  # Read by the assertions.
    status=$job_status
}

pid_of() {
    echo "${background_jobs[$1]}"
}

stop_background_jobs() {
    local pid
    for pid in "${background_jobs[@]}"; do
        kill -KILL -- "-$pid" || true
        wait "$pid" || true
    done 2>/dev/null
    background_jobs=()
}

# A zombie counts as gone: reaping an orphan is up to init. An empty pid ends the test, because
# either answer would satisfy some caller.
is_gone() {
    ! grep -qs '^State:.[^Z]' "/proc/${1:?needs a pid}/status"
}

# await_blocked JOB: until it sleeps in a system call. Fails if it ends first.
await_blocked() {
    wait_until is_blocked_or_gone "$(pid_of "$1")" || return
    ! is_gone "$(pid_of "$1")" || fail "ended instead of waiting: $(cat "$SCRATCH/$1.output")"
}

is_blocked_or_gone() {
    grep -qs '^State:.S' "/proc/$1/status" || is_gone "$1"
}

# start_fed JOB COMMAND...: as start, on a pipe that `feed` writes and `end_input` closes.
start_fed() {
    mkfifo "$SCRATCH/$1.input"
    exec 7<>"$SCRATCH/$1.input"
    start "$@" <"$SCRATCH/$1.input"
    rm "$SCRATCH/$1.input"
}

input_is_drained() {
    ! read -r -t 0 -u 7
}

# feed LINE: returns once the job has read it.
feed() {
    echo "$1" >&7
    wait_until input_is_drained
}

end_input() {
    exec 7>&-
}

# A script for --validate, --verify or `sh -c` that waits between `await_gate` and `open_gate`.
export GATE='echo $$ >"$SCRATCH/at-gate"; until [ -e "$SCRATCH/gate-open" ]; do sleep 0.01; done'

await_gate() {
    wait_until test -s "$SCRATCH/at-gate"
}

open_gate() {
    touch "$SCRATCH/gate-open"
}

# hold_lock PATH: this shell takes the lock that safewrite takes, until release_lock.
hold_lock() {
    exec 8<"$1"
    flock 8
}

release_lock() {
    flock --unlock 8
    exec 8<&-
}

# has_lock_waiters COUNT: that many processes with our current directory are blocked in flock. The
# file does not tell them apart from others: all but the first may wait on safewrite's queue file.
# Not for hold_lock: in a pid namespace, /proc/locks omits a lock whose taker has exited.
has_lock_waiters() {
    local waiters
    waiters=$(awk '$2 == "->" && $3 == "FLOCK" && !seen[$6]++ { print "/proc/" $6 "/cwd" }' \
        /proc/locks | xargs -r readlink | grep -cxF "$(pwd -P)") && ((waiters >= $1))
}

# race COUNT SCRIPT: runs SCRIPT that many times at once, with its number as $1. Sets $output to
# what they printed and a line for each failure.
race() {
    run sh -c 'for racer in $(seq "$1"); do
            (set -- "$racer"; eval "$0" || echo "exit $?") &
        done; wait' "$2" "$1"
}

# start_container SOURCE [COMMAND_PREFIX]...: mounts SOURCE in a namespace of its own, at the gate.
# `finish_container` then gives what it reads there.
start_container() {
    rm -f "$SCRATCH"/{at-gate,gate-open}
    touch "$SCRATCH/inside"
    start container "${@:2}" unshare --mount sh -ec \
        "mount --bind \"\$0\" \"\$SCRATCH/inside\"; $GATE; cat \"\$SCRATCH/inside\"" "$1"
    await_gate
}

finish_container() {
    open_gate
    finish container
}
