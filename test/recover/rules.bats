#!/usr/bin/env bats
# Recovery passes over nothing, destroys nothing and exposes nothing, and says what it does.

load ../lib/common
load crash

# assert_reported NAME: both commands fail and name it, until it is discarded.
assert_reported() {
    run -6 safewrite --recover d
    assert_output --partial "$1"
    run -1 safewrite checkperm --format=text -R d
    assert_output --partial "$1"
    safewrite -q --recover=discard d
    safewrite --recover d
    safewrite checkperm -R d
    assert_no_litter
}

@test "an undo copy whose file is gone is reported, and force saves its content" {
    mkdir d && cp "$OLD" d/f && tear d/f
    rm d/f
    run -6 safewrite --recover=force d
    assert_old d/.f.safewrite-old-*~
    assert_reported "$UNDO_OF_F"
}

@test "evidence that belongs to no file, or to a stranger, is reported" {
    mkdir d && make_file d/f
    for name in .safewrite-undo-1 .safewrite-record-0123456789abcdef0123456789abcdef \
        .safewrite-undo-0123456789abcdef-set~ .safewrite-pending-0123456789abcdef~; do
        make_file "d/$name" 600
        assert_reported "$name"
    done
    [[ $TEST_PRIVILEGED == true ]] || return 0
    make_file "d/$UNDO_OF_F" 600 "$BOB"
    assert_reported "$UNDO_OF_F"
}

@test "an old file whose markers were removed is saved, and not swept" {
    cp "$OLD" f
    run -137 safewrite "$KILL" f <"$NEW"
    rm .safewrite-*-set~ .safewrite-{record,pending}-*
    run -0 safewrite -q --append f <"$NEW"
    assert_output --partial 'is kept as'
    assert_old .f.safewrite-old-*~
}

@test "the evidence of a living run is no orphan" {
    mkdir d && cp "$OLD" d/f && cp "$OLD" d/g && ln d/g d/link
    start writer safewrite --verify="$GATE" --from="$NEW" d/f --and --from="$NEW" d/g
    await_gate
    before=$(contents d)
    safewrite checkperm -R d
    run -3 safewrite -w 0 --recover=discard d
    assert_equal "$(contents d)" "$before"
    open_gate && finish writer
    assert_success
}

@test "force saves the edit that it displaces, and says where" {
    for strategy in atomic inplace; do
        cp "$OLD" f && chmod 640 f
        run -137 safewrite --strategy="$strategy" "$KILL" f <"$NEW"
        echo hotfix >>f
        run -0 safewrite -q --recover=force f
        assert_old f
        saved=$(echo .f.safewrite-edited-*~)
        assert_output --partial "is kept as $PWD/$saved"
        cmp "$saved" <(cat "$NEW" - <<<hotfix)
        assert_equal $(($(stat -c 0%a "$saved") & ~0640)) 0
        rm "$saved"
    done
}

@test "force saves what it cuts off behind an append" {
    make_file f
    run -6 safewrite --append --verify='echo theirs >>f; false' f <<<ours
    safewrite -q --recover=force f
    assert_content f old
    assert_content .f.safewrite-edited-*~ ours theirs
}

@test "force that cannot restore everything restores the rest, fails, and keeps the evidence" {
    split_set p
    echo edit >>p/b/z
    run -6 safewrite --recover=force p
    assert_output --partial 'p/b/z has been edited since, and its old version is gone'
    assert_old p/a/x p/b/y
    run -6 safewrite --recover p/a/x
    safewrite -q --recover=discard p
}

@test "whole new content saves the old content that could not go back" {
    cp "$OLD" f && tear f
    echo edit >>f
    sort f | safewrite -q f
    assert_old .f.safewrite-old-*~
}

@test "old content does not go back into a file that lets in somebody new, even by force" {
    require_root
    for change in 'chmod 644' 'chmod 660 f; chgrp 4300' "chown $BOB" "setfacl -m u:$BOB:r"; do
        rm -f f && cp "$OLD" f && chown "$ALICE:$TEAM" f && chmod 640 f
        tear f
        sh -c "$change f"
        for way in --recover --recover=force; do
            run safewrite "$way" f
            assert_failure 6
            assert_output --partial 'would show the old content to somebody'
            assert_torn f
        done
        assert_unreadable .f.safewrite-old-*~ as_user 4103 4300
        rm .f.safewrite-old-*~
        chown "$ALICE:$TEAM" f && setfacl -b f && chmod 640 f
        safewrite -q --recover f
        assert_old f
    done
}

@test "a group does not gain from the loss of an ACL" {
    cp "$OLD" f && chmod 600 f && setfacl -m "u:$BOB:r" f
    tear f
    setfacl -b f && chmod 640 f
    run -6 safewrite --recover f
    chmod 600 f
    safewrite -q --recover f
    assert_old f
}

@test "root does not restore a secret into a file that a user has put in its place" {
    for kind in ext4 bindfs; do
        enter_filesystem "$kind" 16M
        make_directory d 755 "$BOB"
        cp "$OLD" d/key && chmod 600 d/key && tear d/key
        as_bob sh -c 'rm -f d/key && head -c 9216 /dev/zero >d/key && dd conv=notrunc of=d/key status=none' <"$NEW"
        run -6 safewrite --recover d/key
        run -6 safewrite --recover=force d/key
        run -2 as_bob grep -rq old d/key d/.??*
        safewrite -q --recover=discard d
    done
}

@test "content does not go back under a new owner whom recovery may not undo" {
    make_home_file 600
    cat "$OLD" >f
    kill_at ftruncate -P f safewrite --strategy=inplace --owner="$BOB" f <"$NEW"
    run safewrite --recover f
    assert_message 6 "give it the owner $ALICE:$ALICE and the mode 0600"
    chown "$ALICE" f
    safewrite -q --recover f
    assert_old f
}

@test "a run whose pipe may have read the torn file restores it and exits 3" {
    for options in --no-sync --append --line; do
        cp "$OLD" f && tear f
        run safewrite --json "$options" f < <(head -n 1 f)
        assert_error target_changed warnings.0.code=recovered
        assert_old f
    done
    tear f
    run safewrite --json --from=<(echo new) f
    assert_error target_changed
    tear f
    run safewrite --json --if-match="$(sha256_of <"$OLD")" f < <(echo new)
    assert_warning recovered action=replaced
}

@test "a pipe goes ahead if recovery leaves its target as it is" {
    split_set p
    run safewrite --json p/b/z < <(echo next)
    assert_warning recovered action=replaced
    assert_old p/a/x p/b/y
}

@test "--if-missing does not pass a file that cannot be recovered" {
    cp "$OLD" f && tear f
    echo edit >>f
    run safewrite --json --if-missing f <<<new
    assert_error needs_recovery
    expect_litter
}

@test "a dry run exits 6 if recovery would change a file, and else predicts" {
    cp "$OLD" f
    run -137 safewrite "$KILL" f <"$NEW"
    run -6 safewrite --dry-run --exit-code --from="$NEW" f
    safewrite -q --recover f
    kill_at pwrite64 -P f safewrite --strategy=inplace f <"$NEW"
    run -7 safewrite --dry-run --exit-code --from="$NEW" f
    expect_litter
}

@test "--recover --dry-run says once when, who, what each member is, and what would be done" {
    split_set p
    cp "$OLD" p/f && tear p/f
    touch -d '2020-02-03 04:05:06 UTC' p/a/.safewrite-record-*
    before=$(contents p)
    TZ=UTC run -7 safewrite --recover --dry-run --exit-code p
    assert_equal "$(grep -c 'interrupted write' <<<"$output")" 2
    assert_output --partial "of 3 files, which $(id -un 2>/dev/null || id -u) ran at 2020-02-03 04:05:06 +0000"
    assert_output --partial 'p/b/y is new and would be restored'
    assert_output --partial 'p/b/z is old and would stay'
    assert_output --partial 'p/f is torn and would be restored'
    run -0 safewrite --recover --dry-run p
    assert_equal "$(contents p)" "$before"
    echo edit >>p/a/x
    run -6 safewrite --recover --dry-run --exit-code p
    assert_output --partial 'p/a/x is edited and would stop the recovery'
    safewrite -q --recover=force p
    run -0 safewrite -q --recover --dry-run --exit-code p
    assert_output ''
}

@test "a recovery names each file that it changes in one message, even under -q" {
    cp "$OLD" f && cp "$OLD" same
    run -137 safewrite "$KILL" --from="$NEW" f --and --from="$NEW" created
    run safewrite -q --recover f created same
    assert_success
    assert_equal "${#lines[@]}" 1
    assert_output --partial "$PWD/f is restored; $PWD/created is removed"
}

@test "a set that cannot be recovered is judged, and reported, once" {
    mkdir source t
    for n in {10..49}; do
        echo new >"source/$n" && echo old >"t/$n"
    done
    kill_at renameat:when=20 safewrite --from=source t
    echo edit >t/49
    run traced -e trace=flock safewrite --recover t
    assert_message 6 't/49 has been edited since'
    assert [ "$(grep -c LOCK_EX "$SCRATCH/trace")" -lt 80 ]
    run safewrite --recover t/10 t/11
    assert_message 6 't/49 has been edited since'
    expect_litter
}

# bats test_tags=release-only
@test "--recover of a directory examines no clean file, and needs few descriptors" {
    mkdir -p t/d{100..399}
    for directory in t/*; do echo old >"$directory/f"; done
    traced safewrite --recover t
    refute_call '"f"'
    for directory in t/d{100..199}; do echo new >"$directory/.safewrite-252f10c83610ebca-new~"; done
    kill_at renameat:when=2 safewrite --from="$NEW" t/d398/f --and --from="$NEW" t/d399/f
    prlimit --nofile=64:64 safewrite -q --recover t
    assert_content t/d398/f old
}

@test "a recovery that runs out of descriptors says so" {
    mkdir -p source/d{10..69} t
    for directory in source/*; do echo new >"$directory/f"; done
    run -137 safewrite "$KILL" --from=source t
    for limit in 40 100; do
        run prlimit --nofile="$limit:$limit" safewrite --recover t/d10/f
        assert_message 6 'Too many open files.*ulimit -n'
    done
    safewrite -q --recover t
    assert_equal "$(ls -A t)" ''
}

@test "recovery through a record warns of a setuid bit that it cannot put back" {
    make_home_file 4755
    run -137 safewrite --strategy=inplace "$KILL" --from="$NEW" g --and --from="$NEW" f
    run safewrite --json --recover g
    assert_fields warnings.0.code=mode_bits_dropped
    assert_output --partial "$PWD/f: its setuid"
}

@test "a run that is killed before its flag leaves nothing that one member's recovery misses" {
    mkdir d e
    for file in d/a d/b d/linked e/c; do make_file "$file"; done
    ln d/linked link
    write=(safewrite --filter d/a d/b d/linked -- echo new)
    for point in fsync:when=1 renameat2:when=2 linkat:when=6; do
        kill_at "$point" -f "${write[@]}"
        safewrite -q --recover d/b
        assert_stat d/a %h 1
        assert_no_litter
    done
    kill_at linkat -P c safewrite --filter d/a e/c -- echo new
    assert_stat d/a %h 2
    safewrite -q --recover e/c
    assert_stat d/a %h 1
}

@test "a file and a path below it are refused in one set, by a dry run too" {
    for options in --dry-run --no-sync; do
        run safewrite "$options" -p --from="$NEW" d --and --from="$NEW" d/f
        assert_failure 2
        assert_output --partial "'d/f' lies below 'd'"
        assert_entries
    done
}

@test "a torn file that cannot be restored is not superseded by what may be its own mix" {
    cp "$OLD" f && tear f
    cp -a f g && safewrite -q --recover f
    run safewrite g < <(cat g)
    assert_message 6 'is marked as half written'
    run -6 safewrite --exec g -- cat g
    run safewrite --json --from="$NEW" g
    assert_warning undo_dropped
}

@test "the undo copy of a new member is saved if a wider mode keeps it from going back" {
    pattern old 17000000 >f && chmod 600 f && cp "$OLD" g
    { echo changed && tail -c +9 f; } >large
    kill_at ftruncate -P g safewrite --strategy=inplace --from=large f --and --from="$NEW" g
    chmod 644 f
    run -4 safewrite --validate=false f <"$NEW"
    assert_old g
    assert_exists .f.safewrite-undo-*~
}

@test "the old files are saved if a set's flag or record has been taken away" {
    for removed in 'p/a/.safewrite-pending-*' 'p/a/.safewrite-pending-* p/a/.safewrite-record-*'; do
        rm -rf p && split_set p
        assert_equal "$(find p -type f -name '*pending*' -empty)" ''
        # shellcheck disable=SC2086  # Patterns.
        rm $removed
        run -0 safewrite -q --recover p
        assert_output --partial 'is kept as'
        assert_old p/a/.x.safewrite-old-*~ p/b/.y.safewrite-old-*~
    done
}

@test "an edit after the commit does not let force split the set" {
    cp "$OLD" f && cp "$OLD" g
    kill_at fremovexattr safewrite --strategy=inplace --from="$NEW" f --and --from="$NEW" g
    echo edit >>f
    safewrite -q --recover g
    safewrite -q --recover=force .
    cmp f <(cat "$NEW" - <<<edit)
}

@test "an earlier backup that a moved tree has left behind is named, and later saved" {
    mkdir p backups && cp "$OLD" p/f && echo earlier >backups/f
    run -137 safewrite "$KILL" --backup-file=backups/f p/f <"$NEW"
    mv p q
    run -0 safewrite -q --recover q
    assert_output --partial 'is left as the interrupted write left it'
    run -4 safewrite --backup-file=backups/f --verify=false q/f <"$NEW"
    assert_content backups/.f.safewrite-backup-*~ earlier
}

@test "--recover leaves the backup that a living set is making in another directory" {
    mkdir p backups && cp "$OLD" p/f && cp "$OLD" p/g
    pause_after renameat safewrite --from="$NEW" --backup-file=backups/f p/f --and --from="$NEW" p/g
    safewrite --recover backups
    resume
    assert_success
    assert_old backups/f
}

@test "--no-lock reports an orphan, and does not remove it" {
    mkdir d && make_file d/.safewrite-undo-1 600
    run -6 safewrite --no-lock --recover=discard d
    safewrite -q --recover=discard d
}

@test "a torn file in a copy of a shared directory stops the next run, and is not replayed" {
    mkdir -m 1777 d && cp "$OLD" d/f && tear d/f
    tar -cf - d | tar -xpf - --transform='s/^d/e/'
    cp e/f torn
    run -6 safewrite --filter e/f -- cat
    assert_output --partial 'lies in a shared directory'
    run -6 safewrite --recover=force e/f
    cmp e/f torn
    assert_old e/.f.safewrite-old-*~
    safewrite -q --recover=discard d e
}

@test "an earlier backup is saved if the record has been taken away" {
    cp "$OLD" f && echo earlier >f~
    run -137 safewrite "$KILL" --backup f <"$NEW"
    rm .safewrite-record-* .safewrite-pending-*
    safewrite -q --recover f
    assert_content .f.safewrite-backup-*~ earlier
}

@test "a recovery that was overtaken does not take a later write for the one that it found" {
    cp "$OLD" f && cp "$OLD" g
    kill_at fremovexattr safewrite --strategy=inplace --from="$NEW" f --and --from="$NEW" g
    # It has read the record and let go of f, and has yet to lock the members.
    pause_after openat:when=3 -P g -P "$PWD/g" safewrite -q --recover f
    echo later >later
    run -137 safewrite "$KILL" --strategy=inplace --from=later f --and --from=later g
    resume
    assert_success
    cmp f "$NEW" && cmp g "$NEW"
    assert_no_litter
}
