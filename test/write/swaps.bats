#!/usr/bin/env bats
# The target is swapped for something else while safewrite runs.

load ../lib/common

# Lists as CALL:when=N the system calls of `safewrite ARG...` on f or its directory. A call that
# takes no name cannot see the swap, so stopping after the named ones and the writes covers all.
calls_on_target() {
    rm -f f && make_file f
    traced -P f -P "$WORK" safewrite "$@" f <<<new >/dev/null
    awk -F '(' '{ seen[$1]++ } /"f"|^(flock|fsync|p?write)/ { print $1 ":when=" seen[$1] }' \
        "$SCRATCH/trace"
}

# at_every_call SWAP CHECK ARG...: stops a write after each call in turn, to run SWAP.
at_every_call() {
    local point points
    points=$(calls_on_target "${@:3}")
    assert [ "$(wc -l <<<"$points")" -gt 5 ]
    for point in $points; do
        echo "after $point"
        rm -f f .safewrite-* && make_file f
        pause_after "$point" -P f -P "$WORK" safewrite --json "${@:3}" f <<<new
        "$1"
        resume
        assert_regex "$status" '^[013]$'
        "$2"
    done
}

swap_in_link() {
    ln -sf victim f
}

victim_is_untouched() {
    assert_content victim precious
}

@test "a link swapped in at any moment is never written through" {
    echo precious >victim
    at_every_call swap_in_link victim_is_untouched --symlinks=refuse --strategy=inplace
    at_every_call swap_in_link victim_is_untouched --symlinks=refuse --strategy=atomic
}

@test "another file swapped in at any moment is not taken for the one that was checked" {
    echo precious >victim
    swap_in_file() {
        ln -f victim f
    }
    at_every_call swap_in_file victim_is_untouched --strategy=inplace \
        --if-match="$(sha256_of <<<old)"
}

@test "a FIFO swapped in at any moment is never waited for" {
    swap_in_fifo() {
        rm f && mkfifo f
    }
    fifo_stays() {
        assert_fifo_exists f
    }
    at_every_call swap_in_fifo fifo_stays --strategy=inplace
}

@test "a FIFO with a reader, swapped in at any moment, gets nothing" {
    mkfifo fifo
    exec 7<>fifo
    swap_in_fifo() {
        ln -f fifo f
    }
    at_every_call swap_in_fifo input_is_drained --append
}

# while_reading SCRIPT ARG...: runs SCRIPT while a write to f is waiting for the end of its input.
while_reading() {
    start_fed writer safewrite --json "${@:2}" f
    feed new
    sh -c "$1"
    end_input
    finish writer
}

@test "a target that vanished is created, as a new file" {
    for strategy in atomic inplace; do
        make_file f 600
        while_reading 'rm f' --strategy="$strategy"
        assert_ok action=created file.mode=0644
        assert_content f new
    done
}

@test "a target that vanished is not created under --must-exist" {
    make_file f
    while_reading 'rm f' --must-exist
    assert_error target_missing
    assert_entries
}

@test "a target that appeared is replaced, keeping its identity" {
    while_reading 'echo other >f; chmod 600 f; ln f link'
    assert_ok action=replaced reason=hardlinks file.mode=0600
    assert_content link new
}

@test "a mode changed meanwhile is the one that is kept" {
    make_file f 644
    while_reading 'chmod 600 f'
    assert_ok file.mode=0600
}

@test "a directory that appeared is left alone" {
    while_reading 'mkdir f'
    assert_failure
    assert_dir_exists f
}

@test "a file that appears just before the rename is not clobbered by --no-clobber" {
    pause_after fsync safewrite --json --no-clobber f <<<new
    make_file f
    resume
    assert_error exists
    assert_content f old
}

@test "a target that is swapped every time is target_changed in the end" {
    make_file f
    start_stepping writer flock -P f safewrite --json --strategy=inplace f <<<new
    stops=0
    while await_stop $((++stops)); do
        make_file other && mv other f
        continue_job writer
    done
    finish writer
    assert_error target_changed
    assert_content f old
}

@test "an ACL entry revoked just before the rename does not come back" {
    make_file f 640 && setfacl -m "u:$ALICE:r,u:$BOB:r" f
    pause_after fsync safewrite --json f <<<new
    setfacl -x "u:$BOB" f
    before=$(identity_of f)
    resume
    assert_ok
    assert_identity f "$before"
}

@test "a file put in the staged file's place is not published" {
    make_file f
    pause_after fsync safewrite --json f <<<new
    staged=$(litter)
    echo planted >other && mv other "$staged"
    resume
    assert_regex "$status $(cat f)" '^(0 new|[13] old)$'
    rm -f "$staged"
}

@test "a write follows its path into a copy of its directory that has the same hard links" {
    mkdir d && make_file d/f && cp -al d copy
    run put --strategy=rename d/f --validate='test -e moved || { mv d moved && mv copy d; }; : "$1"' <<<new
    assert_success
    assert_content d/f new
    assert_content moved/f old
}

@test "a directory that is removed while the input is read is reported" {
    mkdir d && cd d
    while_reading 'rmdir ../d'
    assert_error parent_missing
}

@test "--parents makes a directory again that another run has just removed" {
    mkdir a
    start_fed writer safewrite --json --parents a/b/f
    feed new
    rmdir a
    end_input
    finish writer
    assert_ok action=created
    assert_content a/b/f new
}
