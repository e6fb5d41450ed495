#!/usr/bin/env bats
# The lock: when it is held, how long it is waited for, and what happens without one.

load ../lib/common

setup() {
    common_setup
    make_file f
}

await_notice() {
    wait_until test -s "$SCRATCH/$1.output"
}

@test "a held lock times out, at once or after a fraction of a second" {
    hold_lock f
    for option in --lock-timeout=0 -w0.05 --lock-timeout=.1; do
        run safewrite --json "$option" f <<<new
        assert_error lock_timeout
    done
    assert_content f old
}

@test "a loser runs no filter" {
    hold_lock f
    run safewrite --json -w 0 --filter f -- touch ran
    assert_error lock_timeout
    assert_entries f
}

@test "a waiter says who holds the lock, and goes ahead when it is free" {
    start holder flock f sh -c "$GATE"
    await_gate
    start writer safewrite f <<<new
    await_notice writer
    assert_content f old
    holder=$(pid_of holder)
    open_gate
    finish writer
    assert_success
    assert_output --regexp "[^0-9]${holder}([^0-9]|$)"
    refute_output --partial -- --no-lock
    assert_content f new
}

@test "a lock held by an ancestor gets a hint at --no-lock" {
    run flock f sh -c 'safewrite -w 1.2 f; exit $?' <<<new
    assert_failure 3
    assert_output --partial -- '--no-lock --strategy=inplace'
}

@test "the options that the hint names leave an ancestor's lock on the file" {
    run flock f sh -c 'safewrite --no-lock --strategy=inplace f && ! flock -n f true' <<<new
    assert_silent_success
    assert_content f new
}

@test "--quiet and --json wait in silence" {
    hold_lock f
    start quiet safewrite -q -w 1.2 f <<<new
    run safewrite --json -w 1.2 f <<<new
    assert_error lock_timeout
    finish quiet
    assert_message 3 lock
}

@test "--no-lock does not wait" {
    hold_lock f
    for strategy in atomic inplace; do
        run safewrite --json --no-lock --strategy="$strategy" --filter f -- sed 's/$/!/'
        assert_ok
        hold_lock f
    done
    assert_content f 'old!!'
}

@test "a waiter whose file was replaced meanwhile works on the new one" {
    hold_lock f
    start writer safewrite --filter f -- sed 's/$/ filtered/'
    await_notice writer
    echo successor >g && mv g f
    release_lock
    finish writer
    assert_success
    assert_content f 'successor filtered'
}

@test "a slow producer blocks nobody" {
    start_fed slow safewrite f
    feed slow
    safewrite -w 0 f <<<quick
    end_input
    finish slow
    assert_silent_success
    assert_content f slow
}

@test "a slow --exec command blocks nobody" {
    safewrite --exec f -- sh -c 'flock --nonblock f echo free'
    assert_content f free
}

@test "--filter holds the lock while its command runs, on a missing target too" {
    for target in f missing; do
        start filter safewrite --filter "$target" -- sh -c "echo new; $GATE"
        await_gate
        run safewrite --json -w 0 --filter "$target" -- echo other
        assert_error lock_timeout
        open_gate
        finish filter
        assert_silent_success
        rm "$SCRATCH"/*gate*
    done
    assert_entries f missing
}

@test "a killed holder of a missing target's lock blocks nobody" {
    run safewrite --filter missing -- sh -c 'kill -KILL $PPID'
    assert_failure 137
    assert_litter
    safewrite -w 0 --filter missing -- echo new
    assert_entries f missing
}

@test "a daemon started by --verify does not keep the lock" {
    start writer safewrite --verify="($GATE) &" f <<<new
    await_gate
    finish writer
    safewrite -w 0 f <<<newer
    open_gate
}

@test "where no lock can be had a plain write warns" {
    for errno in ENOLCK EOPNOTSUPP; do
        run refuse "$errno" flock safewrite --json f <<<"$errno"
        assert_warning no_lock
        assert_content f "$errno"
    done
}

@test "where no lock can be had --filter and --if-match fail, unless --no-lock is given" {
    run refuse ENOLCK flock safewrite --json --filter f -- echo new
    assert_error no_lock
    run refuse ENOLCK flock safewrite --json --filter missing -- echo new
    assert_error no_lock
    run refuse ENOLCK flock safewrite --json --if-match="$(sha256_of <f)" f <<<new
    assert_error no_lock
    assert_content f old
    run refuse ENOLCK flock safewrite --json --no-lock --filter f -- echo new
    assert_ok
}

@test "a lock that needs a descriptor open for writing, as on NFS, is taken" {
    run inject flock:error=EBADF:when=1 -P f safewrite --json --filter f -- \
        sh -c 'flock --nonblock f echo free || echo held'
    assert_ok
    assert_content f held
}

@test "filters on a missing target are serialised even if a stranger holds the lock's name" {
    require_root
    chmod 1777 .
    name=$(temporary_name lock)
    rm f && as_bob touch "$name"
    start filter as_alice safewrite --filter f -- sh -c "echo new; $GATE"
    await_gate
    run as_alice safewrite --json -w 0 --filter f -- echo other
    assert_error lock_timeout
    open_gate
    finish filter
    assert_silent_success
    rm "$name"
}

@test "another's lease on the target is waited out" {
    start holder python3 -c 'import fcntl, signal
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGIO])
with open("f") as file:
    fcntl.fcntl(file, fcntl.F_SETLEASE, fcntl.F_RDLCK)
    open("leased", "w").close()
    signal.sigwait([signal.SIGIO])'
    wait_until test -e leased
    run safewrite --json --strategy=inplace f <<<new
    assert_ok
    assert_content f new
}

@test "a file that a run without the lock has half written is not built on" {
    seq 5 >f
    pause_after pwrite64 -P f safewrite --no-lock --strategy=inplace f <<<new
    run safewrite --json --filter f -- sed '$a added'
    assert_error target_changed
    run safewrite --json --append f <<<added
    assert_error target_changed
    resume
    assert_silent_success
    assert_content f new
}
