#!/usr/bin/env bats
# What is left, and what is said, when an interrupted write meets edits, other runs and faults.

load ../lib/common
load set

KILL='--verify=kill -KILL $PPID'

@test "content that supersedes an edit and is then rejected leaves the old version" {
    expect_litter
    make_file f
    run -137 safewrite "$KILL" f <<<unverified
    echo edit >>f
    run safewrite --json --validate=false f <<<new
    assert_error validation_failed warnings.0.code=recovered
    assert_content f unverified edit
    assert_content .f.safewrite-old-*~ old
}

@test "content that supersedes an edit and stands leaves only the old version" {
    make_file f
    run -137 safewrite "$KILL" f <<<unverified
    echo edit >>f
    run safewrite --json f <<<new
    assert_warning recovered
    assert_content .f.safewrite-old-*~ old
}

@test "--if-missing does not count a file that the same run's recovery removes" {
    make_file a && echo new >new
    run -137 safewrite "$KILL" --from=new a --and --from=new b
    echo edit >>a
    run safewrite --json --from=new a --and --if-missing b <<<mine
    assert_outcomes 0 replaced created
    assert_content b mine
}

@test "a narrower mode stays when only the mode changed and the set has stood" {
    make_file a 644 && ln a link && make_file b && cp a same && echo new >new
    write=(safewrite --from=same -m 600 a --and --from=new b)
    for call in 2 3; do
        chmod 644 a
        kill_at "unlinkat:when=$call" "${write[@]}"
        safewrite -q --recover a b
        assert_stat a %a 600
        assert_content b new
    done
}

@test "--recover reports every named file that it has taken back" {
    make_file a && make_file b && make_file c
    run -137 safewrite "$KILL" --filter a b -- echo new
    run safewrite --json --recover a b c
    assert_outcomes 0 recovered recovered unchanged
}

@test "force does not claim to restore a member that was edited before its rename" {
    make_file a && make_file b
    kill_at renameat -P b safewrite --filter a b -- echo new
    echo edit >>b
    run safewrite --recover=force a
    assert_failure 6
    assert_output --partial 'b has been edited since, and its old version is gone'
    assert_content a old
    assert_content b old edit
    safewrite -q --recover=discard a
}

@test "a new file that gets a dead member's inode number can be written" {
    # Only then is the file system a private ext4, which hands out the number that was freed last.
    require_root
    expect_litter
    make_file a && make_file b
    run -137 safewrite "$KILL" --strategy=inplace --filter a b -- echo new
    inode=$(stat -c %i a)
    rm a && make_file other
    assert_stat other %i "$inode"
    run safewrite --json other <<<new
    assert_ok
}

@test "a run whose way back is swept by one without the lock starts again" {
    make_file f
    pause_after fsync safewrite --json --verify=false f <<<new
    safewrite --no-lock -C f <<<old
    resume
    assert_error verification_failed
    assert_content f old
}

@test "the record stays if a directory cannot be synced after the renames" {
    mkdir one two && make_file one/a && make_file two/b
    run inject fsync:error=EIO:when=2 -P "$WORK/two" safewrite --json --filter one/a two/b -- echo new
    assert_outcomes 5 sync_failed sync_failed
    find_record
    mv "$(name_for two/b old)" two/b
    safewrite -q --recover one/a
    assert_content one/a old
    assert_no_litter
}

@test "root's recovery returns a user's earlier backup in a shared directory" {
    require_root
    chmod 1777 . && make_file f 644 "$ALICE:$ALICE"
    as_alice sh -c 'echo earlier >f~'
    kill_at renameat:when=3 "${AS_ALICE[@]}" safewrite --backup f <<<new
    assert_not_exists f~
    safewrite -q --recover f
    assert_content f old
    assert_content f~ earlier
    assert_entries f f~
}

@test "a backup that waits in another directory goes with the recovery" {
    mkdir saved && make_file f && echo earlier >saved/f
    run -137 safewrite "$KILL" --backup-file=saved/f f <<<new
    safewrite -q --recover f
    assert_content saved/f earlier
    assert_no_litter
}

@test "if the second backup cannot take its name, the first earlier backup comes back too" {
    make_file a && make_file b && echo earlier >a~
    run inject renameat:error=EIO -P b~ safewrite --json --backup --filter a b -- echo new
    assert_outcomes 1 aborted backup_failed
    assert_content a old
    assert_content a~ earlier
    assert_entries a a~ b
}

@test "force keeps the backup of a member whose old file has been removed" {
    make_file f
    run -137 safewrite "$KILL" --backup f <<<new
    rm -r "$(name_for ./f old)"
    run -6 safewrite -q --recover=force f
    safewrite -q --recover=discard f
    assert_content f new
    assert_content f~ old
    assert_entries f f~
}

@test "force keeps that backup under another name if a sticky directory forbids its own" {
    mkdir -m 1777 d && make_file d/f
    kill_at renameat -P f.bak safewrite --backup-file=d/f.bak d/f <<<new
    rm d/.safewrite-*-old~
    run -6 safewrite --recover=force d/f
    kept=$(cd d && echo .f.safewrite-backup-*~)
    assert_output --partial "is kept as $PWD/d/$kept"
    safewrite d/f <<<newer
    assert_content "d/$kept" old
    rm "d/$kept"
}

@test "a backup in another directory is taken back after the target's directory has moved" {
    mkdir d saved && make_file d/f
    run -137 safewrite "$KILL" --backup-file=saved/f d/f <<<new
    mv d e
    safewrite -q --recover e/f
    assert_content e/f old
    assert_no_litter
}
