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

# A zombie counts as gone: reaping an orphan is up to init.
is_gone() {
    [[ $(ps -o state= -p "$1") != [^Z]* ]]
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
