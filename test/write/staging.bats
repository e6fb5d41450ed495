#!/usr/bin/env bats
# Where new content waits, who can see it there, and what a killed run leaves.
# filesystems: ext4 tmpfs

load ../lib/common

assert_nothing_exposed() {
    assert_equal "$(find "$SANDBOX" -type f -perm /077)" ''
    assert_equal "$(find . -name '*.conf' -o -name '[!.]*' -type f)" ./f.conf
}

@test "a private file's new content is never exposed while it is read" {
    for prefix in env 'refuse EOPNOTSUPP O_TMPFILE'; do
        make_file f.conf 600
        # shellcheck disable=SC2086
        start_fed writer $prefix safewrite f.conf
        feed secret
        assert_nothing_exposed
        end_input
        finish writer
        assert_silent_success
    done
}

@test "nothing private is exposed at any sync of the commit, in the undo copy or in the backup" {
    for strategy in atomic inplace; do
        for sync in 1 2 3; do
            make_file f.conf 600
            pause_after "fsync:when=$sync" \
                safewrite --strategy="$strategy" --backup-file=.backup f.conf <<<secret
            assert_nothing_exposed
            resume
            assert_silent_success
        done
    done
}

@test "the content of a new file with --mode is never exposed while it is read" {
    start_fed writer refuse EOPNOTSUPP O_TMPFILE safewrite --mode=600 f.conf
    feed secret
    assert_litter
    assert_equal "$(find . -type f -perm /077)" ''
    end_input
    finish writer
    assert_silent_success
}

@test "a default ACL does not expose staged content" {
    require_root
    make_file f.conf 640
    setfacl -d -m "u:$BOB:rw" .
    for call in linkat fchmod fsync; do
        pause_after "$call" safewrite f.conf <<<secret
        run as_bob find . -type f -readable
        assert_silent_success
        resume
        assert_silent_success
    done
}

@test "a run that is killed while reading leaves the old content, and nothing else" {
    for strategy in atomic inplace; do
        make_file f
        start_fed writer safewrite --strategy="$strategy" f
        feed new
        kill -KILL "$(pid_of writer)"
        finish writer
        assert_failure 137
        assert_content f old
        assert_entries f
        assert_no_litter
    done
}

@test "what a killed run leaves is removed by the next, and a clean directory is not listed" {
    make_file f
    kill_at renameat,renameat2 safewrite f <<<new
    assert_content f old
    safewrite f <<<newer
    assert_entries f
    traced safewrite f <<<newest
    refute_call '^getdents'
}

@test "the next run removes a killed run's named staging file, and its validator's copy" {
    make_file f.conf
    start_fed writer refuse EOPNOTSUPP O_TMPFILE safewrite f.conf
    feed new
    kill -KILL "$(pid_of writer)"
    finish writer
    assert_failure 137
    assert_litter
    refuse EOPNOTSUPP O_TMPFILE safewrite f.conf <<<newer
    assert_entries f.conf
    run safewrite --validate='kill -KILL $PPID' f.conf <<<new
    assert_failure 137
    assert_litter
    safewrite f.conf <<<newest
    assert_entries f.conf
}

@test "a living run's staging file is left alone" {
    make_file f
    start_fed slow refuse EOPNOTSUPP O_TMPFILE safewrite f
    feed slow
    run refuse EOPNOTSUPP O_TMPFILE safewrite --json f <<<quick
    assert_ok strategy=atomic
    end_input
    finish slow
    assert_silent_success
    assert_content f slow
}

@test "a temporary name that a stranger holds is avoided, and changes nothing" {
    require_root
    chmod 1777 .
    make_file f 644 "$ALICE:$ALICE" && make_file victim 666
    name=$(temporary_name new)
    for squat in 'touch' 'mkdir' 'mkfifo' 'ln -s victim'; do
        as_bob sh -c "$squat $name"
        run as_alice safewrite --json f <<<"$squat"
        assert_ok strategy=atomic
        assert_content f "$squat"
        assert_entries f victim "$name"
        rm -r "$name"
    done
    assert_content victim old
}

# assert_staged_in PLACE_REGEX: Alice writes f, whose directory takes no entry.
assert_staged_in() {
    run traced "${AS_ALICE[@]}" safewrite --json f < <(pattern new 300000)
    assert_success
    cmp f <(pattern new 300000)
    assert_calls_in_order "^(write|pwrite64)\([0-9]+<$1.*\"new 1"
}

@test "where the directory takes no entry, input waits in the state directory, TMPDIR or memory" {
    make_file_in_closed_directory
    assert_staged_in "$SAFEWRITE_STATE_DIR/"
    chmod 755 "$SAFEWRITE_STATE_DIR"
    # The content of a file on tmpfs goes by preference to the state directory in memory.
    [[ $TEST_FILESYSTEM != tmpfs ]] || assert_staged_in "/dev/shm/safewrite-$ALICE/"
    [[ $TEST_FILESYSTEM != tmpfs ]] || return 0
    assert_staged_in "$TMPDIR/"
    chmod 755 "$TMPDIR"
    assert_staged_in /memfd:
}

@test "a reader sees only old or new during atomic writes, with TMPDIR elsewhere" {
    make_versions 200000 100000
    reader() {
        until [[ -e stop ]]; do
            sha256sum f
        done | sort -u
    }
    start reader reader
    for _ in {1..25}; do
        TMPDIR=$SCRATCH safewrite f <"$NEW"
        TMPDIR=$SCRATCH safewrite f <"$OLD"
    done
    touch stop
    finish reader
    assert_output
    run grep -v -e "$(sha256_of <"$OLD")" -e "$(sha256_of <"$NEW")" <<<"$output"
    assert_output ''
}
