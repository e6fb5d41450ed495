#!/usr/bin/env bats
# Processes that a command or a script leaves in the background.

load ../lib/common

setup() {
    common_setup
    make_file f
}

# A zombie answers `kill -0`, so this ends only once somebody has reaped the daemon.
RESTART='daemon=$(sleep 600 >/dev/null 2>&1 & echo $!)
    kill "$daemon" || exit
    timeout 60 sh -c "while kill -0 $daemon 2>/dev/null; do sleep 0.01; done"'

@test "a script can stop a daemon that it started, and see it go" {
    for option in --validate --verify; do
        run safewrite --json "$option=cat >/dev/null; $RESTART" f <<<new
        assert_ok
    done
}

@test "a command can stop a daemon that it started, and see it go" {
    for option in --exec --filter; do
        run safewrite --json "$option" f -- sh -ec "$RESTART; echo new"
        assert_ok
        run safewrite --json "$option" f -- sh -ec "echo new; exec >/dev/null; $RESTART"
        assert_ok
    done
}

@test "an orphan's exit status is not taken for the script's" {
    orphan_exits() {
        echo "orphan=\$(sh -c '$GATE; exit $1' >/dev/null 2>&1 & echo \$!)
            touch \"\$SCRATCH/gate-open\"
            timeout 60 sh -c \"while kill -0 \$orphan 2>/dev/null; do sleep 0.01; done\" && exit $2"
    }
    run safewrite --json --verify="$(orphan_exits 7 0)" f <<<new
    assert_ok
    rm "$SCRATCH/gate-open"
    run safewrite --json --verify="$(orphan_exits 0 7)" f <<<newer
    assert_error verification_failed error.exit_status=7
}

@test "a daemon that a verifier starts outlives the run" {
    safewrite --verify='sleep 600 >/dev/null 2>&1 3>&- & echo $! >"$SCRATCH/daemon"' f <<<new
    refute is_gone "$(cat "$SCRATCH/daemon")"
    kill "$(cat "$SCRATCH/daemon")"
}

@test "a failed command ends the run and frees the lock, though its child holds its stdout" {
    for option in --filter --exec; do
        start writer safewrite --json "$option" f -- sh -c "echo new; ($GATE) 2>/dev/null & exit 3"
        wait_until is_gone "$(pid_of writer)"
        finish writer
        assert_error command_failed error.exit_status=3
        assert_content f old
        flock --nonblock f true
    done
    open_gate
}
