#!/usr/bin/env bats
# --backup and --backup-file.
# strategies: auto atomic inplace rename

load ../lib/common

setup() {
    common_setup
    make_file f
}

@test "the old content is kept in a file of its own" {
    run put --backup f <<<new
    assert_ok backup=f~
    assert_content f~ old
    assert_stat f~ %h 1
    put -b f <<<newer
    assert_content f~ new
    assert_content f newer
}

@test "a new file has no backup" {
    run put -b g <<<new
    assert_ok backup=null
    assert_entries f g
}

@test "the backup lies beside the file that a link leads to" {
    mkdir d && ln -s ../f d/link
    put -b d/link <<<new
    assert_content f~ old
}

@test "--backup-file may be on another file system" {
    run put --backup-file="$SCRATCH/saved" f <<<new
    assert_ok "backup=$SCRATCH/saved"
    assert_content "$SCRATCH/saved" old
    assert_entries f
}

@test "a link at the backup's name is replaced, never written through" {
    echo precious >victim
    for link in 'ln -sf' 'ln -f'; do
        $link victim f~
        make_file f
        put -b f <<<new
        assert_content f~ old
        assert_content victim precious
    done
}

@test "the backup is no more readable than the old or the new file" {
    for modes in 600:644 644:600 640:604; do
        chmod "${modes%:*}" f
        put -b --mode="${modes#*:}" f <<<new
        assert_stat f~ %a 600
    done
}

@test "the backup gains no reader from a default ACL, and is not setuid" {
    require_root
    chmod 4750 f
    setfacl -d -m "u:$BOB:rw" .
    put -b f <<<new
    assert_unreadable f~ as_bob
    assert [ ! -u f~ ]
}

@test "the backup gains no reader through the group of whoever made it" {
    make_home_file 660
    chgrp "$TEAM" f
    as_alice safewrite -b f <<<new
    assert_unreadable f~ as_user "$BOB" "$ALICE"
}

@test "the backup is closed to an owner that the new file no longer has" {
    require_root
    make_file f 600 "$ALICE:$ALICE"
    put -b --owner="$BOB" f <<<new
    assert_unreadable f~ as_alice
    assert_unreadable f~ as_bob
}

@test "a refused write leaves the last backup alone" {
    echo earlier >f~
    for option in --validate=false --max-size=1 --no-clobber; do
        run put -b "$option" f <<<new
        assert_regex "$status" '^[34]$'
    done
    assert_content f~ earlier
}

@test "a backup that cannot be made stops the write" {
    mkdir directory
    for path in missing/saved saved/ directory "$(printf %0256d 0)"; do
        run put --backup-file="$path" f <<<new
        assert_error backup_failed
    done
    assert_content f old
    assert_entries f directory
}

@test "a directory that takes no backup stops the write" {
    make_file_in_closed_directory
    run as_alice safewrite --json -b f <<<new
    assert_error backup_failed
    assert_content f old
}

@test "the target cannot be its own backup" {
    ln -s . here && ln -s f link
    for path in f here/f link; do
        run put --backup-file="$path" link <<<new
        assert_error backup_failed
    done
    assert_content f old
    assert_link_exists link
}

@test "a name with no room for the tilde stops the write" {
    name=$(printf %0255d 0)
    make_file "$name"
    run put -b "$name" <<<new
    assert_error backup_failed error.errno=ENAMETOOLONG
    assert_content "$name" old
}

@test "a place that is append-only, or that would expose the backup, stops the write" {
    require_root
    chmod 600 f
    mkdir source exposed && mkdir keeping && chattr +a keeping
    bindfs --perms=a+r source exposed 3>&-
    for place in keeping exposed; do
        run put --backup-file="$place/saved" f <<<new
        assert_error backup_failed
        assert_not_exists "$place/saved"
    done
    assert_content f old
    wait_until assert_no_litter
}

@test "a file with unmapped ids is backed up as the caller's" {
    require_user_namespaces
    make_file f 666 "$ALICE:$ALICE"
    unshare --map-user=65534 --map-group=65534 safewrite -b f <<<new
    assert_content f~ old
    assert_stat f~ %u:%g 0:0
}

@test "a write that fails --verify makes no backup, and leaves an earlier one as it was" {
    run put -b --verify=false f <<<new
    assert_error verification_failed backup=null
    assert_entries f
    echo earlier >f~
    before=$(stat -c '%i %a %y' f~)
    run put -b --verify=false f <<<new
    assert_error verification_failed
    assert_content f~ earlier
    assert_stat f~ '%i %a %y' "$before"
}

@test "--verify sees the directory as it will stay, and its failure brings the earlier backup back" {
    echo earlier >f~
    run put -b --verify='ls >"$SCRATCH/seen"; cat f~ >>"$SCRATCH/seen"; false' f <<<new
    assert_error verification_failed
    assert_content "$SCRATCH/seen" f f~ old
    assert_content f~ earlier
    run -4 put -b --verify='echo edited >>f~; false' f <<<new
    assert_content f~ earlier
    rm f~
    run put -b --verify='test "$(ls)" = f' f <<<new
    assert_error verification_failed
    assert_entries f
    run put -b --verify='grep -qx old f~' f <<<new
    assert_ok backup=f~
    assert_content f~ old
}

@test "a rollback keeps a file that has taken the backup's name, and the earlier backup too" {
    for ending in false 'kill -KILL $PPID'; do
        echo earlier >f~
        run put -b --verify="echo other >o; mv o f~; $ending" f <<<new
        [[ $ending == false ]] || run safewrite --json --recover f
        assert_output --partial undo_left
        assert_content f old
        assert_content f~ other
        assert_content .f~.safewrite-backup-*~ earlier
        rm .f~.safewrite-backup-*~
    done
}

@test "a recovery restores the earlier backup, though the new one has been edited" {
    echo earlier >f~
    run put -b --verify='echo edited >>f~; kill -KILL $PPID' f <<<new
    safewrite --recover f
    assert_content f~ earlier
    assert_entries f f~
}

@test "a write that fails as it commits leaves an earlier backup as it was" {
    echo earlier >f~
    run inject pwrite64,renameat,renameat2:error=EIO:when=1 -P f \
        safewrite --strategy="$TEST_STRATEGY" -b f <<<new
    assert_failure 1
    assert_content f old
    assert_content f~ earlier
}

@test "a backup that cannot take its name takes the write back" {
    pause_after renameat,renameat2,ftruncate,pwrite64 -P f \
        safewrite --json --strategy="$TEST_STRATEGY" -b f <<<new
    mkdir -p f~/in-the-way
    until is_gone "$(pid_of paused)"; do continue_job paused || true; done
    finish paused
    assert_error backup_failed
    assert_content f old
    assert_dir_exists f~/in-the-way
}

@test "the recovery of an unverified write leaves an earlier backup as it was, wherever it lies" {
    mkdir elsewhere
    for path in f~ elsewhere/saved; do
        echo earlier >"$path"
        kill_while_verifying put --backup-file="$path" f
        safewrite --recover f
        assert_content f old
        assert_content "$path" earlier
        assert_no_litter
    done
}
