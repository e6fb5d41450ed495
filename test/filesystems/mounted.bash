# Starts each test in a fresh mount of the kind in $TEST_MOUNT, with the state directory elsewhere.
#
# Under emulation a process costs 20 ms and jq a second, so these assertions are made in the shell.
# shellcheck disable=SC2154  # bats sets $output and $status.

# The strategy that asks for a rename. sshfs cannot show that one would keep the file's identity.
export ATOMIC=atomic
[[ $TEST_MOUNT != sshfs ]] || ATOMIC=rename

setup() {
    common_setup
    enter_filesystem "$TEST_MOUNT"
    # Where the files can be seen without the client's caches, if anywhere.
    SERVED=$WORK
    [[ ! -d $BACKING ]] || SERVED=$BACKING
    [[ $TEST_MOUNT != overlay* ]] || SERVED=$BACKING/upper
}

# A client keeps a file that was removed while open under a hidden name, and removes that later.
has_no_hidden_file() {
    ! compgen -G "$SERVED/.[!.]*" >/dev/null
}

teardown() {
    local verdict=0
    if [[ -n $BATS_TEST_COMPLETED && -z $BATS_TEST_SKIPPED ]]; then
        assert_no_litter && wait_until has_no_hidden_file || verdict=1
    fi
    expect_litter
    common_teardown && return "$verdict"
}

is_cifs() {
    [[ $TEST_MOUNT == cifs* ]]
}

has_only_local_locks() {
    [[ $TEST_MOUNT =~ nobrl|bindfs|fuse|sshfs|9p ]]
}

# An unmount is refused while the kernel still has a closed file to release.
remount() {
    cd / && wait_until umount "$WORK" && mount_again "$TEST_MOUNT" "$WORK" && cd "$WORK" || return
}

# Mounts the same files at $OTHER, as a second client would. Takes one mount option.
mount_other_client() {
    local options=${1:-rw}
    [[ $TEST_MOUNT != nfs4 ]] || options+=,vers=4.1
    OTHER=$SANDBOX/other
    MOUNT_OPTIONS=$options mount_again "$TEST_MOUNT" "$OTHER"
}

# assert_reports STATUS [KEY=VALUE]...: the exit status, and members at any depth of the JSON.
assert_reports() {
    local pair
    ((status == $1)) || fail "exit status $status, not $1: $output" || return
    for pair in "${@:2}"; do
        [[ $output =~ \"${pair%%=*}\":\"?"${pair#*=}"\"?[,}] ]] ||
            fail "no $pair in: $output" || return
    done
}

# assert_stored NAME EXPECTED_FILE: both the client and the server have this content.
assert_stored() {
    cmp "$1" "$2" && cmp "$SERVED/$1" "$2"
}

# A command for --filter, within a script for `race`.
# shellcheck disable=SC2034
INCREMENT='sh -c "read -r n; echo \$((n + 1))"'

# start_holder [OPTION]...: a filter that holds the lock on f until `finish_holder`, and then adds
# the line "held". It waits on a pipe, since polling would take most of an emulated processor.
start_holder() {
    mkfifo "$SCRATCH/hold"
    start holder safewrite -q "$@" --filter f -- \
        sh -c 'cat; echo $$ >"$SCRATCH/at-gate"; cat "$SCRATCH/hold"'
    await_gate
}

finish_holder() {
    echo held >"$SCRATCH/hold"
    finish holder
    rm "$SCRATCH"/{hold,at-gate}
    assert_silent_success
}
