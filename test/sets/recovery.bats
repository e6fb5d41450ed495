#!/usr/bin/env bats
# What the next run does with a set whose run was killed.

load ../lib/common
load set

setup() {
    common_setup
    make_set
}

# assert_settles STATE ASSERTION: from each member in turn.
assert_settles() {
    local member
    for member in "${MEMBERS[@]}" two/link; do
        [[ $1 != old || $member != two/link ]] || continue # until it is written, it has no mark
        echo "from $member"
        interrupt_set "$1"
        run safewrite --json --recover "$member"
        assert_warning recovered action=recovered
        "$2"
        assert_no_litter
        rm -r one two
        make_set
    done
}

@test "a set that is all old stays, from any member" {
    assert_settles old assert_all_old
}

@test "a set that is all new stays, from any member" {
    assert_settles new assert_all_new
}

@test "a mix goes back, from any member" {
    assert_settles mixed assert_all_old
}

@test "a set that is all new with --verify unfinished goes back, from any member" {
    assert_settles unverified assert_all_old
}

@test "a set that goes back gets its old modes and owners" {
    require_root
    SET=(-p --from="$NEW" -m 666 -o "$ALICE" one/atomic --and --from="$NEW" -m 666 -o "$BOB"
        two/linked --and --from="$NEW" two/made/created)
    interrupt_set unverified
    safewrite -q --recover two/made/created
    assert_all_old
}

@test "a set whose backups are unfinished goes back, and so do its earlier backups" {
    echo earlier | tee one/atomic~ >two/linked~
    kill_at renameat,renameat2 -P linked~ safewrite "${SET[@]}" --backup
    assert_content one/atomic~ old
    safewrite -q --recover two/linked
    assert_all_old
    assert_equal "$(cat one/atomic~ two/linked~ | xargs)" 'earlier earlier'
}

@test "an append that is a member goes back with the rest" {
    run -137 safewrite -a two/linked --and --from="$NEW" one/atomic --verify='kill -KILL $PPID' <<<more
    safewrite -q --recover one/atomic
    assert_all_old
}

@test "a write to one member settles the whole set first" {
    interrupt_set mixed
    run safewrite --json --append one/atomic <<<more
    assert_warning recovered action=appended
    assert_content one/atomic old more
    assert_content two/linked old
    assert_not_exists two/made
}

@test "a write to a member whose directory the recovery removes makes it again" {
    interrupt_set unverified
    run safewrite --json --parents two/made/created <<<next
    assert_warning recovered action=created
    assert_equal "$(cat "${MEMBERS[@]}" | xargs)" 'old old next'
}

@test "the same command can simply be run again" {
    for state in old mixed new unverified; do
        interrupt_set "$state"
        safewrite -q -C "${SET[@]}"
        assert_all_new
        assert_no_litter
        rm -r one two
        make_set
    done
}

@test "the same --from=DIR can simply be run again" {
    make_files 2 tree/a/b new && make_files 2 tree new && make_files 1 out
    run -137 safewrite -C --from=tree out --verify='kill -KILL $PPID'
    safewrite -q -C --from=tree out --verify='touch verified'
    diff -r tree out
    assert_exists verified
}

@test "checkperm reports needs_recovery for each member, and changes nothing" {
    interrupt_set mixed
    before=$(snapshot)
    for member in "${MEMBERS[@]}"; do
        run -1 safewrite checkperm --format=json --need=save "$member"
        assert_output --partial '"needs_recovery"'
    done
    assert_equal "$(snapshot)" "$before"
    safewrite -q --recover one/atomic
    safewrite checkperm --need=save one/atomic two/linked
}

@test "checkperm does not take a set that is being written for an interrupted one" {
    safewrite "${SET[@]}" --verify='safewrite checkperm --need=read "$@" >"$SCRATCH/report"'
    assert_all_new
}

@test "a dry run announces the recovery and leaves it undone" {
    interrupt_set mixed
    before=$(snapshot)
    run safewrite --json --dry-run --from="$NEW" one/atomic
    assert_error needs_recovery warnings.0.code=recovered
    assert_equal "$(snapshot)" "$before"
    expect_litter
}

@test "--recover takes several targets, of one set or of several" {
    interrupt_set mixed
    make_files 3 .
    run -137 safewrite --filter 1 2 --verify='kill -KILL $PPID' -- echo new
    run safewrite --json --recover two/linked 3 2 one/atomic
    assert_outcomes 0 recovered unchanged recovered recovered
    assert_all_old
    assert_equal "$(cat 1 2 3 | xargs)" 'old old old'
}

@test "--recover takes every target of the command that was killed" {
    interrupt_set unverified
    safewrite -q --recover "${MEMBERS[@]}"
    assert_all_old
}

@test "--recover takes the target of a --from=DIR" {
    make_files 2 tree/a/b new && make_files 2 tree new && make_files 1 out
    before=$(snapshot out)
    run -137 safewrite --from=tree out --verify='kill -KILL $PPID'
    run -0 safewrite --recover out
    assert_output --regexp 'write of 4 files, .*: the old content is restored; '
    assert_equal "$(snapshot out)" "$before"
}

@test "--recover of a directory reports a part that it cannot list, and recovers the rest" {
    make_files 2 tree new && make_files 2 out
    run -137 safewrite --from=tree out --verify='kill -KILL $PPID'
    make_too_deep out
    run -1 safewrite --recover out
    assert_output --regexp 'cannot list out/0.*File name too long'
    rm -r out/0*
    assert_equal "$(sort -u out/*)" old
}

@test "--recover of a directory finds a set none of whose files exists yet" {
    make_files 2 tree/sub
    kill_at renameat2 -P 1 safewrite --from=tree out
    find_record
    safewrite -q --recover out
    assert_not_exists out
}

@test "an edit to any member stops every run that builds on the old content" {
    for edited in "${MEMBERS[@]}"; do
        interrupt_set unverified
        echo edited >"$edited"
        for member in "${MEMBERS[@]}"; do
            assert_refused "$edited has been edited since" --recover "$member"
        done
        assert_refused 'edited since.*--recover=discard.*--recover=force' --append one/atomic
        assert_refused 'edited since' --filter two/linked -- cat
        safewrite -q --recover=force one/atomic
        saved=$(find . -name '.*.safewrite-edited-*~')
        assert_content "$saved" edited
        rm "$saved"
        [[ $edited != two/made/created ]] || rmdir two/made
        assert_all_old
        assert_no_litter
    done
}

@test "a member that was replaced or removed since counts as edited" {
    for change in 'sed -i s/new/NEW/' rm; do
        interrupt_set mixed
        $change one/atomic
        assert_refused 'one/atomic has been edited since' --recover two/linked
        safewrite -q --recover=force two/linked
        assert_all_old
    done
}

@test "--recover=discard keeps every member as it is" {
    interrupt_set mixed
    echo edited >one/atomic
    run safewrite --json --recover=discard two/linked
    assert_warning recovered
    assert_equal "$(cat one/atomic two/linked | xargs)" 'edited new'
}

@test "whole new content settles an edited set only if it is for every edited member" {
    interrupt_set unverified
    echo edited | tee one/atomic >two/linked
    assert_refused 'edited since' two/made/created
    assert_refused 'two/linked has been edited since' one/atomic
    safewrite -q one/atomic --and --from=<(echo next) two/linked <<<next
    assert_equal "$(cat one/atomic two/linked | xargs)" 'next next'
    assert_not_exists two/made
}

@test "whole new content that is refused leaves an edited member as it is" {
    interrupt_set unverified
    echo edited >one/atomic
    before=$(snapshot)
    run -4 safewrite one/atomic </dev/null
    assert_equal "$(snapshot)" "$before"
    run -4 safewrite --validate=false one/atomic <<<next
    assert_content one/atomic edited
    expect_litter
}

@test "two recoveries that start from different members both succeed" {
    for _ in 1 2 3; do
        interrupt_set unverified
        # Both have found the record by the time that either can have every lock.
        start holder flock two/made/created sh -c "$GATE"
        await_gate
        start first safewrite --recover one/atomic
        start second safewrite --recover two/linked
        wait_until has_lock_waiters 2
        open_gate
        finish holder
        rm "$SCRATCH"/{at-gate,gate-open}
        finish first
        assert_success
        finish second
        assert_success
        assert_all_old
    done
}

@test "a renamed directory stops the recovery until it is back" {
    for renamed in one two; do
        interrupt_set mixed
        [[ $renamed == one ]] && other=two/linked || other=one/atomic
        mv "$renamed" elsewhere
        assert_refused "directory $PWD/$renamed cannot be opened.*renamed" --recover "$other"
        assert_refused "directory $PWD/$renamed cannot be opened" --recover=force "$other"
        mkdir "$renamed"
        assert_refused "directory $PWD/$renamed is another one now" --append "$other"
        mv -T elsewhere "$renamed"
        safewrite -q --recover "$other"
        assert_all_old
    done
}

@test "a set in one directory is recovered wherever that has been moved" {
    make_files 2 d
    run -137 safewrite --filter d/1 d/2 --verify='kill -KILL $PPID' -- echo new
    mv d moved
    safewrite -q --recover moved/2
    assert_equal "$(cat moved/* | xargs)" 'old old'
}

@test "a directory that is not mounted stops the recovery until it is" {
    require_root
    for absent in one two; do
        [[ $absent == one ]] && other=two/linked || other=one/atomic
        rm -r one two
        mount_filesystem ext4 "$absent" 8M
        make_set
        interrupt_set mixed
        umount "$absent"
        assert_refused "directory $PWD/$absent .*not be mounted" --recover "$other"
        mount -o loop "$BACKING" "$absent"
        safewrite -q --recover "$other"
        assert_all_old
        assert_no_litter
        umount "$absent"
    done
}

@test "a user recovers a set with a member in a directory that is closed to her" {
    require_root
    chown -R "$ALICE:$ALICE" one two/linked
    note_identities
    for member in one/atomic two/linked; do
        run -137 as_alice safewrite --filter one/atomic two/linked --verify='kill -KILL $PPID' -- echo new
        as_alice safewrite -q --recover "$member"
        assert_all_old
        assert_no_litter
    done
}

@test "root recovers another user's set" {
    require_root
    chown -R "$ALICE:$ALICE" one two
    note_identities
    interrupt_set unverified "${AS_ALICE[@]}"
    safewrite -q --recover two/linked
    assert_all_old
}
