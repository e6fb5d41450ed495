#!/usr/bin/env bats
# --mode and --owner.
# strategies: atomic inplace

load ../lib/common

@test "an octal mode is exact, whatever the umask, for an existing and a new file" {
    make_file f
    for mode in 0600 0666 4755 0000; do
        chmod 644 f
        run with_umask 077 put --mode="$mode" f <<<new
        assert_ok "file.mode=$mode"
        assert_stat f %04a "$mode"
        with_umask 077 put -m "$mode" "new-$mode" <<<new
        assert_stat "new-$mode" %04a "$mode"
    done
}

@test "a symbolic mode does what chmod does to the existing mode" {
    for mode in u+x go-r a=r g=u +x u+s,o= a+X u=rwx,g=rx,o=; do
        make_file f 644 && make_file reference 644
        chmod "$mode" reference
        put --mode="$mode" f <<<new
        assert_stat f %a "$(stat -c %a reference)"
        rm -f f reference
    done
}

@test "a symbolic mode on a new file starts from the umask" {
    with_umask 027 put --mode=u+x f <<<new
    assert_stat f %a 740
}

@test "a symbolic mode on a new file starts from the default ACL" {
    setfacl -d -m "u:$BOB:rw,o::-" .
    echo new >reference && chmod u+x reference
    put --mode=u+x f <<<new
    assert_identity f "$(identity_of reference)"
}

@test "--mode on a file with an ACL moves the mask, as chmod does" {
    make_file f 640 && make_file reference 640
    setfacl -m "u:$BOB:rw" f reference
    chmod 600 reference
    put --mode=600 f <<<new
    assert_identity f "$(identity_of reference)"
}

@test "--owner takes a user, a group or both, by number or name" {
    require_root
    for owner in "$BOB" ":$TEAM" "$BOB:$TEAM" root root:root daemon: :daemon; do
        make_file f 644 "$ALICE:$ALICE" && make_file reference 644 "$ALICE:$ALICE"
        chown "$owner" reference
        run put --owner="$owner" f <<<new
        assert_ok
        assert_stat f %u:%g "$(stat -c %u:%g reference)"
    done
}

@test "--owner and --mode apply to a new file" {
    require_root
    run put -o "$ALICE:$TEAM" -m 2750 f <<<new
    assert_ok file.mode=2750 "file.uid=$ALICE" "file.gid=$TEAM"
    assert_stat f '%a %u:%g' "2750 $ALICE:$TEAM"
}

@test "--owner drops setuid and setgid as chown does" {
    require_root
    make_file f 6755 "$ALICE:$ALICE"
    put --owner="$BOB" f <<<new
    assert_stat f '%a %u' "755 $BOB"
}

@test "a user can choose among their groups" {
    make_home_file
    as_user "$ALICE" "$TEAM" safewrite --strategy="$TEST_STRATEGY" --owner=":$TEAM" f <<<new
    assert_stat f %g "$TEAM"
}

@test "an owner that cannot be set fails the write" {
    make_home_file
    for target in f missing; do
        run as_alice safewrite --json --owner="$BOB" "$target" <<<new
        assert_error permission_denied
        run as_alice safewrite --strategy="$TEST_STRATEGY" -m 600 -o "$BOB" "$target" <<<new
        assert_failure 1
    done
    assert_content f old
    assert_stat f '%a %u' "644 $ALICE"
    assert_entries f
}

@test "a mode that cannot be set fails the write, whether narrower or wider" {
    make_team_file
    for mode in 660 666; do
        run as_bob_in_team safewrite --json --mode="$mode" f <<<new
        assert_error permission_denied
        assert_content f old
        assert_stat f %a 664
    done
}

@test "asking for what a teammate's file already has is no error" {
    make_team_file
    run as_bob_in_team safewrite --json --mode=664 --owner="$ALICE:$TEAM" f <<<new
    assert_ok strategy=inplace
}

@test "the mode and owner are set before the content is visible" {
    require_root
    make_file f 644
    pause_after pwrite64,renameat,renameat2 -P f \
        safewrite --strategy="$TEST_STRATEGY" --mode=600 --owner="$ALICE" f <<<secret
    assert_content f secret
    assert_stat f '%a %u' "600 $ALICE"
    resume
    assert_silent_success
}

@test "a wider mode never exposes the old content" {
    make_file f 600
    pause_after fsync safewrite --strategy="$TEST_STRATEGY" --mode=644 f <<<public
    assert_content f old
    assert_stat f %a 600
    resume
    assert_stat f %a 644
}

@test "a write that is rolled back gives back the mode and owner" {
    require_root
    make_file f 4750 "$ALICE:$TEAM"
    setfacl -m "u:$BOB:r" f
    before=$(identity_of f)
    run put --mode=604 --owner="$BOB:$BOB" --verify=false f <<<new
    assert_error verification_failed
    assert_identity f "$before"
}
