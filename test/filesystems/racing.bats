#!/usr/bin/env bats
# Writers that meet, on every kind of file system.
# mounts: ext4 overlay overlay-rootless bindfs fuse-writeback sshfs 9p nfs3 nfs4 cifs cifs-nobrl vfat

load ../lib/common
load mounted

@test "48 filters at once all succeed, and no update is lost" {
    echo 0 >f
    race 48 "safewrite -q -w 900 --filter f -- $INCREMENT"
    assert_silent_success
    assert_content f 48
}

@test "renames, in-place writes and appends at once lose no update, from a missing file on" {
    race 12 'case $(($1 % 3)) in
        0) echo $1 | safewrite -q -w 900 --append f ;;
        1) safewrite -q -w 900 --strategy=$ATOMIC --filter f -- sh -c "cat; echo $1" ;;
        2) safewrite -q -w 900 --strategy=inplace --filter f -- sh -c "cat; echo $1" ;;
        esac'
    assert_silent_success
    assert_equal "$(sort -n f)" "$(seq 12)"
}

@test "plain writers at once all succeed, and one whole input stays" {
    make_file f
    race 12 'echo "writer $1 of $1" | safewrite -q -w 900 f'
    assert_silent_success
    run cat f
    assert_output --regexp '^writer ([0-9]+) of \1$'
}

@test "of several --no-clobber runs exactly one wins" {
    race 6 'echo $1 | safewrite -w 900 --no-clobber f 2>/dev/null && echo $1 >>"$SCRATCH/won"'
    assert_output "$(printf 'exit 3\n%.0s' {1..5})"
    cmp f "$SCRATCH/won"
}

@test "--lock-timeout ends the wait, and leaves no lock behind on the server" {
    make_file f
    start_holder
    for seconds in 0 0.5; do
        run timeout -s KILL 120 safewrite --json --lock-timeout="$seconds" f <<<late
        assert_reports 3 code=lock_timeout
    done
    finish_holder
    safewrite -q --append f <<<next
    assert_content f old held next
}

@test "a waiter blocks rather than polls" {
    make_file f
    start_holder
    run traced -f -e trace=flock,fcntl safewrite --json --lock-timeout=3 f <<<late
    assert_reports 3 code=lock_timeout
    attempts=$(grep -cE 'LOCK_EX|SETLK' "$SCRATCH/trace")
    ((attempts < 15)) || fail "$attempts attempts to lock"
    finish_holder
}

@test "a waiter stops for a signal, and another builds on the holder's content" {
    make_file f
    start_holder
    for waiter in stopped patient; do
        start "$waiter" safewrite -w 900 --append f <<<"$waiter"
        wait_until grep -q waiting "$SCRATCH/$waiter.output"
    done
    kill -TERM "$(pid_of stopped)"
    finish stopped
    assert_failure 143
    finish_holder
    finish patient
    assert_success
    assert_content f old held patient
}

@test "the lock outlasts the rename, so that a rollback cannot take another run's update" {
    for strategy in "$ATOMIC" inplace; do
        make_file f
        run safewrite --json --strategy="$strategy" f <<<rejected \
            --verify='echo more | safewrite -q -w 0 --append f 2>/dev/null'
        assert_reports 4 code=verification_failed exit_status=3
        assert_content f old
    done
}

@test "a live write in place is not taken for an interrupted one" {
    make_versions
    pause_after pwrite64 -P f safewrite --no-lock --strategy=inplace f <"$NEW"
    run safewrite --json -w 0 --recover f
    [[ $output == *'"action":'* && $status != 2 ]] || fail "it did not try: $output"
    [[ $output != *'"action":"recovered"'* ]] || fail "$output"
    resume
    assert_silent_success
    assert_stored f "$NEW"
}

@test "a run that builds on the old content warns exactly where locks reach only this machine" {
    expected=status=ok
    ! has_only_local_locks || expected=code=local_lock
    make_file f
    run safewrite --json --if-match="$(sha256_of <f)" f <<<new
    assert_reports 0 "$expected"
    run safewrite --json --filter f -- sed s/new/newer/
    assert_reports 0 "$expected"
    run safewrite --json --append f <<<more
    assert_reports 0 "$expected"
    assert_content f newer more
}
