#!/usr/bin/env bats
# Ordinary users and ACLs on NFS.
# mounts: nfs3 nfs4

load ../lib/common
load mounted

# An exclusive lock there needs a descriptor that is open for writing.
@test "a user's read-only file is filtered under the lock with --force" {
    make_home_file 444
    run as_alice safewrite --json --force --filter f -- sed s/old/new/
    assert_reports 0 status=ok
    assert_content f new
    assert_stat f '%a %u' "444 $ALICE"
}

@test "two users who share a file exclude each other, and it keeps its owner" {
    make_team_file
    echo 0 >f
    race 6 "setpriv --reuid=\$((ALICE + \$1 % 2)) --regid=$TEAM --clear-groups \
        safewrite -q -w 900 --filter f -- $INCREMENT"
    assert_silent_success
    assert_content f 6
    assert_stat f '%a %u:%g' "664 $ALICE:$TEAM"
}

@test "an ACL that keeps a user out survives a write" {
    make_file "$SERVED/f" 644
    setfacl -m "u:$BOB:-" "$SERVED/f"
    acl=$(getfacl -cnp "$SERVED/f")
    safewrite f <<<new
    assert_content "$SERVED/f" new
    assert_equal "$(getfacl -cnp "$SERVED/f")" "$acl"
}
