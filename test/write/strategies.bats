#!/usr/bin/env bats
# What each strategy does, what it refuses, and the reason given for going in place.

load ../lib/common

@test "under atomic, a reader that has the file open keeps the old content" {
    make_file f
    exec 5<f
    run safewrite --json --strategy=atomic f <<<new
    assert_ok strategy=atomic reason=null
    assert_equal "$(cat <&5)" old
}

@test "under inplace, a reader that has the file open sees the new content" {
    make_file f
    exec 5<f
    run safewrite --json --strategy=inplace f <<<new
    assert_ok strategy=inplace reason=requested
    assert_equal "$(cat <&5)" new
}

@test "atomic refuses to split a hard link" {
    make_file f
    ln f link
    run safewrite --json --strategy=atomic f <<<new
    assert_error atomic_impossible
    assert_content f old
}

@test "atomic refuses to lose the owner" {
    make_team_file
    run as_bob_in_team safewrite --json --strategy=atomic f <<<new
    assert_error atomic_impossible
    assert_content f old
}

@test "neither atomic nor rename can replace a mount point" {
    require_root
    make_file f
    make_file source
    bind_mount source f
    for strategy in atomic rename; do
        run safewrite --json --strategy="$strategy" f <<<new
        assert_error atomic_impossible
    done
    assert_content f old
}

@test "atomic cannot write where the directory takes no entry" {
    make_file_in_closed_directory
    run as_alice safewrite --json --strategy=atomic f <<<new
    assert_error atomic_impossible
    assert_content f old
}

@test "rename is silent when nothing is lost" {
    make_file f 640
    run safewrite --json --strategy=rename f <<<new
    assert_ok action=replaced
    assert_stat f %a 640
}

@test "rename splits a hard link, with a warning" {
    make_file f 640
    ln f link
    run safewrite --json --strategy=rename f <<<new
    assert_warning identity_changed
    assert_content f new
    assert_content link old
    assert_stat f '%a %h' '640 1'
}

@test "rename takes over a teammate's file, keeping the group" {
    make_team_file
    run as_bob_in_team safewrite --json --strategy=rename f <<<new
    assert_warning identity_changed
    assert_stat f '%a %u:%g' "664 $BOB:$TEAM"
}

@test "rename does not hand the group's access to the caller's group" {
    make_home_file 660
    chgrp "$TEAM" f
    run as_alice safewrite --json --strategy=rename f <<<new
    assert_warning identity_changed
    assert_unreadable f as_user "$BOB" "$ALICE"
}

@test "rename does not hand the group's access over through an ACL" {
    make_home_file 660
    chgrp "$TEAM" f
    setfacl -m u:4103:r f
    run as_alice safewrite --json --strategy=rename f <<<new
    assert_warning identity_changed
    assert_unreadable f as_user "$BOB" "$ALICE"
}

@test "rename does not let in a group that was shut out" {
    make_home_file 604
    chgrp "$TEAM" f
    run as_alice safewrite --json --strategy=rename f <<<new
    assert_warning identity_changed
    assert_unreadable f as_bob_in_team
}

@test "rename does not make a program run as the caller" {
    make_team_file
    chmod 4775 f
    run as_bob_in_team safewrite --json --strategy=rename f <<<new
    assert_success
    assert_stat f '%a %u' "775 $BOB"
}

@test "the reason is the first that applies" {
    make_team_file
    reason_is() {
        run as_bob_in_team safewrite --json "${@:2}" f <<<new
        assert_success
        assert_fields strategy=inplace "reason=$1"
    }
    reason_is owner
    chmod g-w .
    reason_is directory
    ln f link
    reason_is hardlinks
    bind_mount link f
    reason_is mountpoint
    reason_is append --append
    reason_is requested --append --strategy=inplace
}

@test "an attribute that cannot be given to the staged file is the reason" {
    for case in fchmod:mode fsetxattr:xattr; do
        make_file f 751
        setfattr -n user.note -v kept f
        before=$(identity_of f)
        run inject "${case%:*}:error=EPERM" safewrite --json f <<<new
        assert_ok strategy=inplace "reason=${case#*:}"
        assert_identity f "$before"
    done
}

@test "an ACL that cannot be given to the staged file is the reason" {
    make_file f 640
    setfacl -m "u:$BOB:r" f
    run inject fsetxattr:error=EOPNOTSUPP safewrite --json f <<<new
    assert_ok strategy=inplace reason=acl
}

@test "a flag that the caller may not set is the reason" {
    # Setting +j takes CAP_SYS_RESOURCE, which even root may lack: set it on the image.
    enter_filesystem ext4 16M
    make_home_file
    cd / && umount "$WORK"
    debugfs -w -R 'set_inode_field f flags 0x84000' "$BACKING"
    mount -o loop "$BACKING" "$WORK"
    cd "$WORK"
    run as_alice safewrite --json f <<<new
    assert_ok strategy=inplace reason=flags
    assert_content f new
    assert_regex "$(lsattr f)" '^-*j'
}

@test "a chown that claims success but does nothing is caught" {
    make_team_file
    run inject fchown,fchownat:retval=0 safewrite --json f <<<new
    assert_ok strategy=inplace reason=owner
    assert_stat f %u:%g "$ALICE:$TEAM"
}

@test "a rename that meets an unseen mount falls back to writing in place" {
    make_file f
    run inject renameat,renameat2:error=EBUSY -P f safewrite --json f <<<new
    assert_success
    assert_fields strategy=inplace reason=mountpoint
    assert_content f new
}

# bats test_tags=all-only
@test "on btrfs, the no-copy-on-write and compression flags are kept" {
    enter_filesystem btrfs
    for flag in C c; do
        touch "$flag"
        chattr "+$flag" "$flag"
        echo old >"$flag"
        before=$(identity_of "$flag")
        safewrite "$flag" < <(pattern new 300000)
        cmp "$flag" <(pattern new 300000)
        assert_identity "$flag" "$before"
    done
}

@test "on an overlay, a file from the lower layer is written, and the layer is not" {
    enter_filesystem overlay
    for strategy in auto inplace; do
        make_file "$BACKING/lower/$strategy" 640 "$ALICE:$TEAM"
        run safewrite --json --strategy="$strategy" "$strategy" <<<new
        assert_ok action=replaced
        assert_content "$strategy" new
        assert_stat "$strategy" '%a %u:%g' "640 $ALICE:$TEAM"
        assert_content "$BACKING/lower/$strategy" old
    done
}

@test "a file system with no attributes or flags is written atomically" {
    enter_filesystem ramfs
    make_file f 640 "$ALICE:$TEAM"
    run safewrite --json f <<<new
    assert_ok strategy=atomic file.mode=0640 "file.uid=$ALICE"
}

# bats test_tags=all-only
@test "on xfs, the project and the extent size hints are kept" {
    enter_filesystem xfs
    touch f
    xfs_io -c 'chproj 7' -c 'extsize 1m' -c 'cowextsize 2m' f
    echo old >f
    hints() {
        xfs_io -r -c lsproj -c extsize -c cowextsize f
    }
    before=$(hints)
    safewrite f <<<new
    assert_content f new
    assert_equal "$(hints)" "$before"
}

@test "a file system that takes a mode only at creation gives it then, or fails the write" {
    enter_filesystem fuse
    with_umask 027 safewrite f <<<new
    assert_stat f %a 640
    safewrite --mode=604 g <<<new
    assert_stat g %a 604
    run with_umask 077 safewrite --json --mode=666 h <<<new
    if ((status == 0)); then
        assert_stat h %a 666
    else
        assert_error permission_denied
        assert_not_exists h
    fi
    wait_until assert_no_litter
}

@test "on FUSE, the link count that a creation leaves in the cache is not believed" {
    require_root
    mkdir backing mounted
    bindfs backing mounted 3>&-
    safewrite mounted/f <<<first
    run safewrite --json mounted/f <<<second
    assert_ok strategy=atomic
}
