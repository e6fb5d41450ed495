#!/usr/bin/env bats
# How a set ends: its commands, its exit status and what it reports.

load ../lib/common
load set

# A filter that fails for the targets whose names begin with "bad".
PICKY=(sh -c 'case $SAFEWRITE_TARGET in bad*) exit 7 ;; esac; echo new')

@test "members of every strategy commit together, with a line of JSON for each in order" {
    make_set
    run safewrite --json "${SET[@]}"
    assert_members '"\(.path) \(.status) \(.action) \(.strategy) \(.durable)"' \
        'one/atomic ok replaced atomic true' 'two/linked ok replaced inplace true' \
        'two/made/created ok created atomic true'
    assert_all_new
}

@test "a sound member that goes down with another is aborted, and text names only the other" {
    make_file a && make_file bad && make_file c
    run safewrite --json --filter a bad c -- "${PICKY[@]}"
    assert_outcomes 4 aborted command_failed aborted
    run safewrite --filter a bad c -- "${PICKY[@]}"
    assert_message 4 'bad: .*status 7.*nothing was written to any target'
    assert_equal "$(cat a bad c | xargs)" 'old old old'
}

@test "--keep-going commits the others, and exits as the first member that failed" {
    make_file a && make_file bad && make_file c && mkdir directory
    run safewrite --json --keep-going --filter a bad directory c -- "${PICKY[@]}"
    assert_outcomes 4 replaced command_failed not_regular replaced
    assert_equal "$(cat a bad c | xargs)" 'new old new'
    run -1 safewrite --keep-going --filter directory a bad -- "${PICKY[@]}"
    assert_line -n 0 --regexp '^safewrite: directory: '
    assert_line -n 1 --regexp '^safewrite: bad: '
    assert_equal "${#lines[@]}" 2
}

@test "--keep-going removes the directories that only a failed member needed" {
    make_files 1 tree/bad && make_files 1 tree/good new
    run safewrite --json --keep-going --from=tree out --validate='grep -q new "$1"'
    assert_outcomes 4 validation_failed created
    assert_equal "$(find out -printf '%p ')" 'out out/good out/good/1 '
}

@test "--keep-going drops a member that is locked for too long" {
    make_files 3 .
    hold_lock 2
    run safewrite --json --keep-going --lock-timeout=0.05 --filter 1 2 3 -- echo new
    assert_outcomes 3 replaced lock_timeout replaced
}

@test "those that --keep-going leaves are still a set, which --verify takes back" {
    make_file a && make_file bad && make_file c
    run safewrite --json --keep-going --verify=false --filter a bad c -- "${PICKY[@]}"
    assert_outcomes 4 verification_failed command_failed verification_failed
    assert_equal "$(cat a bad c | xargs)" 'old old old'
}

@test "commands run one at a time unless --jobs says otherwise" {
    make_files 3 .
    traced -e trace=%process safewrite --filter 1 2 3 -- \
        sh -c 'mkdir running && rmdir running && echo new'
    # Each is reaped before the next starts, however short it is.
    steps=$(read_trace |
        sed -nE '/CLONE_THREAD/d; s/^(v?fork|clone3?)\(.*/start/p; s/^wait4\(.*WIFEXITED.*/end/p')
    assert_equal "$(xargs <<<"$steps")" 'start end start end start end'
    assert_equal "$(cat 1 2 3 | xargs)" 'new new new'
}

@test "--jobs runs that many filters or validators at once, and no more" {
    make_files 6 d
    # Each waits until three have begun, and then notes how many are running.
    meet='touch "$SCRATCH/began.$$" "$SCRATCH/running.$$"
        until set -- "$SCRATCH"/began.*; [ $# -ge 3 ]; do sleep 0.01; done
        set -- "$SCRATCH"/running.*; echo $# >>"$SCRATCH/counts"; rm "$SCRATCH/running.$$"'
    timeout 60 safewrite -j3 --filter d/* -- sh -c "$meet"'; echo "$SAFEWRITE_TARGET"'
    rm "$SCRATCH"/began.*
    timeout 60 safewrite --jobs=3 --from=d out --validate="grep -q .; $meet"
    assert_equal "$(cat out/* | xargs)" 'd/1 d/2 d/3 d/4 d/5 d/6'
    assert_equal "$(wc -l <"$SCRATCH/counts")" 12
    assert [ "$(sort -n "$SCRATCH/counts" | tail -n 1)" -le 3 ]
}

@test "jobs whose output is larger than a pipe do not block each other" {
    for name in a b c; do safewrite "$name" < <(pattern "$name" 300000); done
    safewrite -j3 --filter a b c -- tr abc ABC
    for name in a b c; do cmp "$name" <(pattern "${name^}" 300000); done
}

@test "the first failure stops the jobs that are running, and starts no more" {
    make_file slow && make_file bad && make_file later
    run timeout 60 safewrite --json -j2 --filter slow bad later -- sh -c '
        case $SAFEWRITE_TARGET in
        slow) eval "$GATE" ;;
        bad) until [ -s "$SCRATCH/at-gate" ]; do sleep 0.01; done; exit 7 ;;
        later) touch ran ;;
        esac'
    assert_outcomes 4 aborted command_failed aborted
    assert is_gone "$(<"$SCRATCH/at-gate")"
    assert_entries slow bad later
}

@test "--verify runs once, with every member new and locked" {
    make_set
    safewrite "${SET[@]}" --verify='for member; do
            cat "$member"; safewrite --lock-timeout=0 -a "$member" <"$member" 2>/dev/null; echo $?
        done >>seen'
    assert_equal "$(xargs <seen)" 'new 3 new 3 new 3'
    assert_all_new
}

@test "the arguments of --verify are the targets that the command line names" {
    make_files 2 tree
    log='echo "$#:$*" >>seen'
    safewrite --verify="$log" --from=tree out --and 'a b' <<<new
    safewrite --verify="$log" --filter out/1 ./out/2 -- echo new
    safewrite --verify="$log" --filter --targets-from=- -- echo newer <<<out/1
    assert_content seen '2:./out ./a b' '2:out/1 ./out/2' '0:'
}

@test "--verify runs only if some member has changed" {
    make_files 2 tree && make_files 2 out
    safewrite -C --from=tree out --verify=false
    echo new >tree/2
    run safewrite --json -C --from=tree out --verify=false
    assert_outcomes 4 aborted verification_failed
    assert_content out/2 old
}

@test "a --verify that fails brings back every member, and says so once" {
    make_set
    before=$(snapshot)
    run safewrite "${SET[@]}" --verify=false --backup
    assert_message 4 '--verify.*every target is as it was'
    assert_all_old
    assert_equal "$(snapshot)" "$before"
}

@test "a rename that fails takes back the members that were already in place" {
    make_set
    run inject renameat2:error=EIO -P created safewrite --json "${SET[@]}"
    assert_members '.error.code == "aborted"' true true false
    assert_failure 1
    assert_all_old
}

@test "a signal before the commit or during --verify leaves every member old" {
    make_set
    for hook in --validate --verify; do
        run -143 safewrite "${SET[@]}" "$hook=kill -TERM \$PPID; exec sleep 60"
        assert_all_old
    done
}

@test "a signal between the renames never leaves a mix" {
    make_set
    run inject renameat:signal=TERM safewrite "${SET[@]}"
    assert_success
    assert_all_new
}

@test "a sync that fails after the renames is exit 5, with every member new" {
    make_set
    run inject fsync:error=EIO:when=2 -P "$PWD/two/made" safewrite --json "${SET[@]}"
    assert_outcomes 5 sync_failed sync_failed sync_failed
    assert_equal "$(cat one/atomic two/link two/made/created | xargs)" 'new new new'
    safewrite -q --recover one/atomic
    assert_all_new
}

@test "a rollback that fails is exit 6, and --recover finishes it" {
    make_set
    run inject renameat:error=EIO:when=2 safewrite "${SET[@]}" --verify=false
    assert_failure 6
    assert_line --regexp '^safewrite: one/atomic: .*--recover'
    safewrite -q --recover two/linked
    assert_all_old
}

@test "nothing is written, synced or run between the first rename and the last" {
    make_files 5 tree/a new && make_files 5 tree/b new && make_files 5 out/a
    traced -f safewrite --from=tree out --validate='grep -q new'
    refute_call '^(syncfs|sync)\('
    mapfile -t renames < <(read_trace | grep -nE '^renameat2?\(.*, "[1-5]"' | cut -d : -f 1)
    assert_equal "${#renames[@]}" 10
    sed -i -n "${renames[0]},${renames[9]}p" "$SCRATCH/trace"
    refute_call '^(f(data)?sync|p?write(64)?|copy_file_range|clone3?|v?fork)\('
}

@test "--progress counts the files, and --quiet and --json silence it" {
    make_files 3 tree
    run -0 safewrite --progress --from=tree out
    assert_line --regexp '^safewrite: 3 of 3 files staged'
    run safewrite --progress --quiet --from=tree out
    assert_silent_success
    run safewrite --progress --json --from=tree out
    assert_outcomes 0 replaced replaced replaced
}

# bats test_tags=release-only
@test "progress comes by itself only on a terminal, for a long run" {
    make_files 3 a && make_files 3 b
    start piped safewrite --filter a/* -- sh -c 'sleep 0.8; cat'
    run -0 script -qec 'safewrite --filter b/* -- sh -c "sleep 0.8; cat"' /dev/null
    assert_output --partial '3 of 3 files'
    finish piped
    assert_silent_success
}
