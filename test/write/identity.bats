#!/usr/bin/env bats
# After a write it is still the same file, whoever writes and whatever the file carries.
# filesystems: ext4 tmpfs xfs btrfs overlay

load ../lib/common

# assert_kept STRATEGY REASON [COMMAND_PREFIX]...: a write to f changes its content alone.
# A STRATEGY of `any` leaves the choice open.
assert_kept() {
    local before
    before=$(identity_of f)
    run "${@:3}" safewrite --json f <<<new
    if [[ $1 == any ]]; then
        assert_ok action=replaced
    else
        assert_ok action=replaced "strategy=$1" "reason=$2"
    fi
    assert_content f new
    assert_identity f "$before"
}

# assert_like_redirection [COMMAND_PREFIX]...
assert_like_redirection() {
    "$@" sh -c 'echo new >reference'
    "$@" safewrite f <<<new
    assert_content f new
    assert_identity f "$(identity_of reference)"
}

@test "one's own file keeps its mode, whatever the umask" {
    for mode in 600 666 755 1644; do
        make_file f "$mode"
        assert_kept atomic null with_umask 077
    done
}

@test "root keeps another's owner and group" {
    make_team_file
    assert_kept atomic null
}

@test "a teammate's file is written in place" {
    make_team_file
    assert_kept inplace owner as_bob_in_team
}

@test "one's own file in a group that one is not in is written in place" {
    make_home_file
    chgrp "$TEAM" f
    assert_kept inplace group as_alice
}

@test "one's own file in a supplementary group is replaced atomically" {
    make_team_file
    assert_kept atomic null as_user "$ALICE" "$TEAM"
}

@test "root without CAP_CHOWN writes another's file in place" {
    make_team_file
    assert_kept inplace owner without_capabilities chown
}

@test "root without CAP_FOWNER keeps the ACL and attributes of another's file" {
    make_team_file
    setfacl -m "u:$BOB:r" f
    setfattr -n user.note -v kept f
    assert_kept any any without_capabilities fowner
}

@test "root without CAP_FOWNER keeps a setuid file of another's" {
    require_root
    make_file f 6755 "$ALICE:$TEAM"
    assert_kept any any without_capabilities fowner
}

@test "root without CAP_FOWNER writes in place in another's sticky directory" {
    require_root
    make_directory . 1777 "$BOB:$BOB"
    make_file f 644 "$ALICE:$ALICE"
    assert_kept inplace directory without_capabilities fowner
}

@test "root without any capability writes another's file in place" {
    require_root
    make_file f 666 "$ALICE:$TEAM"
    assert_kept inplace owner without_capabilities all
}

@test "an unmapped owner is kept, as seen from outside the user namespace" {
    require_user_namespaces
    make_file f 666 "$ALICE:$ALICE"
    assert_kept inplace unmapped_id unshare -r
}

@test "an unmapped owner is kept where the overflow id is the caller's own" {
    require_user_namespaces
    make_file f 666 "$ALICE:$ALICE"
    assert_kept inplace unmapped_id unshare --map-user=65534 --map-group=65534
}

@test "an unmapped group is kept" {
    require_user_namespaces
    make_file f 644 "0:$TEAM"
    assert_kept inplace unmapped_id unshare -r
}

@test "an ACL that names an unmapped user is kept" {
    require_user_namespaces
    make_file f 640
    setfacl -m "u:$BOB:r" f
    assert_kept any any unshare -r
    assert_fields strategy=inplace
}

@test "a mapped owner in a user namespace is replaced atomically" {
    require_user_namespaces
    make_file f 640
    assert_kept atomic null unshare -r
}

@test "a file that really is nobody's is replaced atomically" {
    require_root
    make_file f 644 65534:65534
    assert_kept atomic null
}

@test "setuid and setgid are kept by root" {
    require_root
    make_file f 6755 "$ALICE:$TEAM"
    assert_kept atomic null
}

@test "setuid and setgid are kept by the owner, atomically and in place" {
    make_home_file 6755
    assert_kept atomic null as_alice
    ln f link
    assert_kept inplace hardlinks as_alice
}

@test "a setuid bit that cannot be put back is reported" {
    make_team_file
    chmod 4775 f
    run as_bob_in_team safewrite --json f <<<new
    assert_warning mode_bits_dropped file.mode=0775
    assert_stat f '%a %u:%g' "775 $ALICE:$TEAM"
}

@test "an ACL is kept, and the group gains nothing from its mask" {
    make_file f 640
    setfacl -m "u:$BOB:rw" f
    assert_kept atomic null
    run getfacl -n f
    assert_line group::r--
}

@test "a file does not gain its directory's default ACL" {
    make_file f 640
    setfacl -d -m "u:$BOB:rwx" .
    assert_kept atomic null
    run getfacl --skip-base f
    assert_output ''
}

@test "a file's own ACL wins over its directory's default" {
    make_file f 640
    setfacl -m "u:$ALICE:r" f
    setfacl -d -m "u:$BOB:rwx" .
    assert_kept atomic null
}

@test "user attributes are kept: empty, binary and long" {
    make_file f
    setfattr -n user.empty f
    setfattr -n user.binary -v 0x00ff000a80 f
    setfattr -n user.long -v "$(pattern x 2000 | tr -d ' \n')" f
    assert_kept atomic null
}

@test "a security label and a trusted attribute are kept" {
    make_team_file
    setfattr -n security.label -v top-secret f
    setfattr -n trusted.note -v kept f
    setfattr -n user.note -v kept f
    assert_kept atomic null
}

@test "a label that the caller cannot set sends the write in place" {
    make_home_file
    setfattr -n security.label -v top-secret f
    assert_kept inplace xattr as_alice
}

@test "attributes that the caller cannot read send the write in place" {
    make_home_file 200
    setfattr -n user.note -v kept f
    before=$(identity_of f)
    run as_alice safewrite --json f <<<new
    assert_warning not_recoverable strategy=inplace reason=xattr
    assert_content f new
    assert_identity f "$before"
}

@test "inode flags are kept" {
    make_file f
    chattr +dA f
    assert_kept atomic null
}

@test "a file does not gain its directory's inode flags" {
    make_file f
    chattr +dA .
    assert_kept any any
}

@test "file capabilities are dropped, as by any write, with a warning" {
    require_root
    for strategy in atomic inplace; do
        make_file f 755
        setcap cap_net_raw+p f
        run safewrite --json --strategy="$strategy" f <<<new
        assert_warning capabilities_dropped
        assert_equal "$(getcap f)" ''
    done
}

@test "integrity attributes of the old content are not copied" {
    require_root
    make_file f
    setfattr -n security.ima -v 0x0404aabbccdd f
    run safewrite --json f <<<new
    assert_ok strategy=atomic
    run -1 getfattr -n security.ima f
    assert_output --partial 'No such attribute'
}

@test "a new file under umask 027 is as > makes it" {
    assert_like_redirection with_umask 027
    assert_stat f %a 640
}

@test "a new file in a setgid directory with a default ACL is as > makes it" {
    require_root
    make_directory . 2777 "0:$TEAM"
    setfacl -d -m "u:$BOB:rwx,o::-" .
    assert_like_redirection with_umask 077 as_alice
    assert_stat f %g "$TEAM"
}

@test "a new file is as > makes it without O_TMPFILE too" {
    setfacl -d -m "u:$BOB:rwx,o::r" .
    echo new >reference
    refuse EOPNOTSUPP O_TMPFILE safewrite f <<<new
    assert_content f new
    assert_identity f "$(identity_of reference)"
}

@test "the modification time is that of the write" {
    for strategy in atomic inplace; do
        make_file f
        echo new >input
        touch -d 2001-01-01 f input
        touch -d '1 second ago' before
        safewrite --strategy="$strategy" f <input
        assert [ f -nt before ]
    done
}

@test "every hard link reads exactly the new, shorter content" {
    pattern old 10000 >f
    ln f link
    assert_kept inplace hardlinks
    assert_content link new
}

@test "large content is exact where the file system shares blocks" {
    for strategy in atomic inplace; do
        for size in 1048576 700001 3000001; do
            pattern old 2000003 >f
            pattern new "$size" >input
            safewrite --strategy="$strategy" --backup f <input
            cmp f input
            cmp f~ <(pattern old 2000003)
        done
    done
}
