#!/usr/bin/env bats
# A torn file says so itself, by whichever road a run comes to it.

load ../lib/common
load crash

@test "a hard link in another directory leads to the undo copy" {
    mkdir a b && cp "$OLD" a/f && ln a/f b/g
    tear a/f
    safewrite -q --line --exec b/g -- echo x=1
    cmp a/f <(cat "$OLD" && printf '\nx=1\n')
    refute is_marked a/f
}

@test "a file that was renamed since leads to its undo copy" {
    cp "$OLD" f && tear f
    mv f g
    safewrite -q --recover g
    assert_old g
}

@test "root finds a copy in another user's state directory, and a teammate stops" {
    require_root
    cp "$OLD" f && chown "$ALICE:$TEAM" f && chmod 664 f
    make_directory "$SANDBOX/hers" 700 "$ALICE"
    SAFEWRITE_STATE_DIR=$SANDBOX/hers tear f "${AS_ALICE[@]}"
    run as_bob_in_team safewrite --append --exec f -- echo more
    assert_message 6 "is marked as half written, while its undo copy $SANDBOX/hers/"
    run -1 as_bob_in_team safewrite checkperm --need=save f
    safewrite -q --recover f
    assert_old f
}

@test "a torn file whose undo copy is gone stops every run but one with whole content" {
    for way in --recover=discard --from="$NEW" "--strategy=inplace --from=$NEW"; do
        cp "$OLD" f && tear f
        rm "$UNDO_OF_F"
        run -4 safewrite --strategy=inplace --verify=false f <"$OLD"
        for refused in --recover --recover=force --append --if-missing; do
            run safewrite "$refused" f <"$NEW"
            assert_message 6 'is marked as half written'
        done
        # shellcheck disable=SC2086  # Several words.
        safewrite -q $way f
        refute is_marked f
    done
}

@test "a marked file that is wholly old or wholly new is healthy, and its mark is never copied" {
    cp "$OLD" f && tear f
    for whole in "$OLD" "$NEW"; do
        cp -a f "$SCRATCH/marked" && cat "$whole" >"$SCRATCH/marked"
        mkdir d && cp -a "$SCRATCH/marked" d/g
        assert is_marked d/g
        run safewrite --json --no-lock --backup --filter d/g -- cat
        assert_ok strategy=atomic
        refute is_marked d/g
        refute is_marked d/g~
        rm -r d
    done
    safewrite -q --recover f
}

@test "no mark stays after a write, a rollback or a recovery" {
    cp "$OLD" f && ln f link
    for options in --mode=644 --mode=400 --append --verify=true --verify=false; do
        run safewrite "$options" f <"$NEW"
        chmod 644 f
        refute is_marked f
    done
    run -137 safewrite "$KILL" f <"$OLD"
    assert is_marked f
    safewrite -q --recover f
    refute is_marked f
}

@test "those whom a wider mode lets in see no checksum of the old content" {
    cp "$OLD" f && chmod 600 f
    safewrite --strategy=inplace --mode=644 --verify='! getfattr -n user.safewrite f 2>/dev/null' f <"$NEW"
}

@test "without attributes, a hard link in the same directory still finds the undo copy" {
    enter_filesystem ramfs
    cp "$OLD" f && ln f link
    for killed in 'tear f' 'run -137 safewrite "$KILL" --from="$NEW" f --and --from="$NEW" g'; do
        eval "$killed"
        safewrite -q --recover link
        assert_old f
        assert_entries f link
    done
}

@test "the group of a file in a setgid directory does not make its owner a writer of the target" {
    require_root
    make_directory s 3770 "0:$TEAM"
    setfacl -m "u:$BOB:rwx" s
    cd s && cp "$OLD" f && chmod 660 f && tear f
    cp "$UNDO_OF_F" "$SCRATCH/forged" && chmod 644 "$SCRATCH/forged"
    safewrite -q --recover=discard f
    as_bob sh -c 'umask 077 && cat "$SCRATCH/forged" >"$UNDO_OF_F"'
    assert_stat "$UNDO_OF_F" %g "$TEAM"
    run safewrite --json --recover=force f
    assert_ok action=unchanged
    assert_torn f
    expect_litter
}

@test "a mark of her own making gets a user nothing of root's undo copy" {
    require_root
    cp "$OLD" secret && chmod 600 secret && tear secret
    mark=$(getfattr -e hex -n user.safewrite secret | sed -n 's/^user.safewrite=//p')
    make_directory hers 755 "$ALICE"
    # She has guessed the mark, the new content and the rest of the old.
    install -m 600 -o "$ALICE" secret hers/f
    as_alice setfattr -n user.safewrite -v "$mark" hers/f
    run -6 safewrite --recover=force hers/f
    assert_torn hers/f
    assert_equal "$(ls -A hers)" f
    safewrite -q --recover=discard hers/f
    safewrite -q --recover secret
    assert_old secret
}

@test "a copy that a mark leads to gives no mode, and is saved as its author's" {
    require_root
    make_directory "$SANDBOX/hers" 700 "$ALICE"
    cp "$OLD" f && chmod 666 f
    SAFEWRITE_STATE_DIR=$SANDBOX/hers tear f "${AS_ALICE[@]}"
    echo edit >>f
    safewrite -q --from="$NEW" f
    assert_stat "$SANDBOX"/hers/.f.safewrite-old-*~ %u "$ALICE"

    mkdir a && cp "$OLD" a/f && chmod 644 a/f && cp "$OLD" g
    kill_at ftruncate -P a/f safewrite --strategy=inplace --mode=600 a/f <"$NEW"
    mv a/f g
    run safewrite --json --recover g
    assert_fields warnings.0.code=identity_changed
    assert_stat g %a 600
}

@test "a mark counts for nothing once its author may no longer write the file" {
    make_team_file
    cat "$OLD" >f && tear f "${AS_BOB_IN_TEAM[@]}"
    chmod 600 f
    run safewrite --recover=force f
    assert_message 6 'is marked as half written'
    assert_torn f
    safewrite -q --recover=discard .
}

@test "no checksum is tested for somebody who may write a file and not read it" {
    cp "$OLD" f && tear f
    rm "$UNDO_OF_F" && cat "$OLD" >f && chmod 622 f
    run -6 safewrite --recover f
    chmod 644 f
    safewrite --recover f
}
