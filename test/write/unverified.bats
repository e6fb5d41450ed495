#!/usr/bin/env bats
# A write stands only once --verify has passed, and no other run builds on it before that.
# strategies: atomic inplace

load ../lib/common

setup() {
    common_setup
    make_file f
}

leave_unverified() {
    kill_while_verifying put "$@" f
    assert_content f new
}

# A write in place is tied to the inode, so it is no concern of a file that has taken the name.
EDITS=('echo edited >f')
[[ $TEST_STRATEGY == inplace ]] || EDITS+=('echo edited >other && mv other f')

@test "--recover rolls back a write that was killed during --verify" {
    exec 5<f
    leave_unverified
    run safewrite --json --recover f
    assert_warning recovered action=recovered
    assert_content f old
    assert [ f -ef /dev/fd/5 ]
    assert_entries f
}

@test "the rollback of an unverified write brings back the mode, owner, ACL and attributes" {
    require_root
    make_file f 640 "$ALICE:$TEAM"
    setfacl -m "u:$BOB:r" f
    setfattr -n user.note -v kept f
    before=$(identity_of f)
    leave_unverified --mode=604 --owner="$BOB:$BOB"
    safewrite --recover f
    assert_content f old
    assert_identity f "$before"
}

@test "an unverified change of mode alone is rolled back" {
    echo new >f
    leave_unverified --if-changed --mode=600
    safewrite --recover f
    assert_stat f %a 644
}

@test "an unverified new file is removed" {
    rm f
    leave_unverified
    run safewrite --json --recover f
    assert_warning recovered action=recovered
    assert_entries
}

@test "the directories that were made for an unverified new file are removed with it" {
    kill_while_verifying put --parents a/b/g
    run safewrite --json --recover a/b/g
    assert_warning recovered action=recovered
    assert_entries f
}

@test "a retry with --parents makes again the directories that its recovery removes" {
    kill_while_verifying put --parents a/b/g
    put --parents a/b/g <<<newer
    assert_content a/b/g newer
    kill_while_verifying put --parents c/d/g
    put --parents --filter c/d/g -- sh -c 'cat; echo newer'
    assert_content c/d/g newer
}

@test "an unverified append is taken back" {
    kill_while_verifying put --append f
    assert_content f old new
    safewrite --recover f
    assert_content f old
}

@test "a link that an unverified write replaced comes back" {
    ln -s f link
    kill_while_verifying put --symlinks=replace link
    safewrite --symlinks=replace --recover link
    assert_equal "$(readlink link)" f
    assert_content f old
}

@test "an unverified write is found from another directory, and through a link" {
    leave_unverified
    ln -s "$WORK/f" "$HOME/link"
    (cd "$HOME" && safewrite --recover link)
    assert_content f old
}

@test "an unverified write is found after its directory has been renamed" {
    mkdir before && make_file before/g
    kill_while_verifying put before/g
    mv before after
    safewrite --recover after/g
    assert_content after/g old
}

@test "an unverified write is rolled back where the directory takes no entry" {
    make_file_in_closed_directory
    kill_while_verifying as_alice safewrite f
    as_alice safewrite --recover f
    assert_content f old
}

@test "root rolls back the unverified write of the file's owner" {
    make_home_file
    kill_while_verifying as_alice safewrite --strategy="$TEST_STRATEGY" f
    safewrite --recover f
    assert_content f old
    assert_stat f %u "$ALICE"
}

@test "a retry with -C does not skip the verification that was killed" {
    leave_unverified --if-changed
    run put --if-changed --verify=false f <<<new
    assert_error verification_failed warnings.0.code=recovered
    assert_content f old
}

@test "--filter, --append, --if-match and --backup build on the verified content" {
    leave_unverified
    put --filter f -- sed s/$/er/
    assert_content f older
    leave_unverified
    put --append f <<<more
    assert_content f older more
    make_file f
    leave_unverified
    put --backup --if-match="$(sha256_of <<<old)" f <<<newer
    assert_content f~ old
}

@test "--if-missing and --no-clobber take an unverified new file for missing" {
    for option in --if-missing --no-clobber; do
        rm f
        leave_unverified
        run put "$option" f <<<newer
        assert_warning recovered action=created
        assert_content f newer
    done
}

@test "checkperm and --dry-run report an unverified write, and leave it" {
    leave_unverified
    run safewrite checkperm --need=save f
    assert_fields checks.0.code=needs_recovery
    run put --dry-run f <<<newer
    assert_error needs_recovery warnings.0.code=recovered
    assert_content f new
    safewrite --recover f
    assert_content f old
    run safewrite checkperm --need=save f
    assert_fields checks.0.code=ok
}

@test "--recover=discard keeps an unverified write" {
    leave_unverified
    safewrite --recover=discard f
    assert_content f new
    assert_entries f
}

@test "an edit since an unverified write stops --recover, --filter and --append" {
    leave_unverified
    echo edited >f
    run safewrite --json --recover f
    assert_error needs_recovery
    run put --filter f -- cat
    assert_error needs_recovery
    run safewrite --append f <<<more
    assert_message 6 --recover=
    assert_content f edited
    safewrite --recover=force f
    assert_content f old
}

@test "an edit since an unverified write survives --recover, and is kept by --recover=discard" {
    for edit in "${EDITS[@]}"; do
        leave_unverified
        sh -c "$edit"
        run safewrite --json --recover f
        assert_error needs_recovery
        safewrite --recover=discard f
        assert_content f edited
        assert_entries f
    done
}

@test "whole new content goes ahead over an edit since an unverified write" {
    for edit in "${EDITS[@]}"; do
        leave_unverified
        sh -c "$edit"
        put f <<<whole
        assert_content f whole
        rm .f.safewrite-old-*~
        assert_entries f
    done
}

@test "an unverified new file that has been edited since is not removed" {
    rm f
    leave_unverified
    echo edited >>f
    run safewrite --json --recover f
    assert_error needs_recovery
    assert_content f new edited
    safewrite --recover=discard f
}

@test "what an unverified write leaves is dot-named, and shows a private file to nobody" {
    require_root
    chmod 600 f
    leave_unverified --backup
    assert_equal "$(find . -mindepth 1 -maxdepth 1 ! -name '.safewrite-*' | sort | xargs)" './f ./f~'
    run as_bob grep -rlsx -e old -e new "$SANDBOX"
    assert_output ''
    safewrite --recover f
}

@test "a stranger's record does not make root remove a file" {
    require_root
    chmod 1777 . && rm f
    leave_unverified
    litter | xargs chown "$BOB:$BOB"
    assert_stat f %u 0
    run safewrite --json --recover=force f
    assert_ok action=unchanged
    assert_content f new
    expect_litter
}

@test "a run that is still verifying without the lock is not rolled back" {
    start writer put --no-lock --verify="$GATE" f <<<new
    await_gate
    run -3 safewrite -w 0 --recover f
    assert_content f new
    open_gate
    finish writer
    assert_ok
    assert_content f new
}

# race_with_rejected ARG...: a second write starts while a first is verifying, which then fails.
race_with_rejected() {
    rm -f "$SCRATCH"/{at-gate,gate-open}
    start first put --verify="$GATE; false" f <<<rejected
    await_gate
    start second safewrite --strategy="$TEST_STRATEGY" "$@" f <<<second
    waits_or_has_ended() {
        grep -q waiting "$SCRATCH/second.output" || is_gone "$(pid_of second)"
    }
    wait_until waits_or_has_ended
    open_gate
    finish first
    assert_error verification_failed
    finish second
}

@test "--if-missing and --no-clobber wait to see whether a new file passes --verify" {
    for option in --if-missing --no-clobber; do
        rm f
        race_with_rejected "$option"
        assert_success
        assert_content f second
    done
}

@test "--if-match waits to see whether other content passes --verify" {
    race_with_rejected --if-match="$(sha256_of <<<old)"
    assert_success
    assert_content f second
    race_with_rejected --if-match="$(sha256_of <<<rejected)"
    assert_failure 3
    assert_content f second
}
