#!/usr/bin/env bats
# --type, --owner, the modes and --secure.

load checks

@test "--type follows links, except to ask for one" {
    make_file file
    mkdir directory
    mkfifo fifo
    python3 -c 'import socket; socket.socket(socket.AF_UNIX).bind("socket")'
    ln -s /dev/null device
    ln -s nowhere symlink
    for type in file directory fifo socket device symlink; do
        run check --type="$type" "$type"
        assert_check ok ok "file.type=$type"
    done
    run check --type=file device
    assert_check error mismatch expected=file actual=device
}

@test "--owner takes a user, a group or both" {
    require_root
    make_file f 644 "$ALICE:$TEAM"
    run check --owner={"$ALICE",":$TEAM","$ALICE:$TEAM",root,"$ALICE:root"} f
    assert_each '"\(.code) \(.expected) \(.actual)"' 'ok null null'{,,} \
        "mismatch root $ALICE" "mismatch $ALICE:root $ALICE:$TEAM"
}

@test "modes are octal or symbolic, and the umask plays no part" {
    make_file f 2750
    while read -r option code expected; do
        run with_umask 077 check "$option" f
        assert_each '"\(.code) \(.expected)"' "$code $expected"
    done <<EOF
--mode=2750 ok null
--mode=750 mismatch 0750
--mode=u=rwx,g=rxs ok null
--max-mode=o-w ok null
--max-mode=0777 mismatch 0777
--max-mode=ug-s mismatch 1777
--max-mode=-x mismatch 7666
--min-mode=u+x ok null
--min-mode=+r mismatch 0444
--min-mode=a+X ok null
EOF
    make_directory d 750
    run check --min-mode=a+X d
    assert_check error mismatch expected=0111 actual=0750 'details=d has mode 0750, which lacks 0001'
}

@test "the mode is that of what a link leads to" {
    make_file f 600
    ln -s f link
    run check --max-mode=0600 link
    assert_check ok ok
}

@test "assertions take the caller's view" {
    require_root
    make_directory closed 700
    make_file closed/f 600
    run check_alice --mode=600 closed/f
    assert_check ok ok
    setfacl -m "u:$ALICE:r" closed
    run as_alice safewrite checkperm --user=root --mode=600 closed/f
    assert_denied EACCES acl_user closed
    assert_output --partial 'the caller cannot enter'
}

assert_insecure() {
    assert_check error insecure "blockers.0.rule=$1" "blockers.0.path=$WORK/$2"
}

@test "--secure trusts root, the user and --owner" {
    require_root
    make_directory d 755 "$ALICE"
    make_file d/f 644 "$BOB"
    run check --secure d/f
    assert_insecure mode_owner d
    run check_alice --secure d/f
    assert_insecure mode_owner d/f
    run check_alice --secure --owner="$BOB" d/f
    assert_success
}

@test "--secure counts groups, others and ACL entries that the mask lets through" {
    require_root
    while read -r rule change; do
        rm -rf d
        mkdir d
        make_file d/f
        $change d
        run check --secure d/f
        if [[ $rule == none ]]; then assert_check ok ok; else assert_insecure "$rule" d; fi
    done <<EOF
mode_group chmod g+w
mode_other chmod o+w
acl_user setfacl -m u:$BOB:rwx
acl_group setfacl -m g:$TEAM:rwx
acl_group setfacl -m g::rwx,u:0:r
none setfacl -m u:$BOB:rwx,m::rx
none setfacl -m u:0:rwx
EOF
}

@test "--secure takes a sticky directory as safe for what a trusted user owns there" {
    require_root
    make_directory shared 1777
    make_file shared/f
    ln -s f shared/mine
    as_bob ln -s f shared/bobs
    ln -s shared/f elsewhere
    chown -h "$BOB" elsewhere
    run check --secure shared/f shared/mine elsewhere
    assert_success
    run check --secure shared/bobs
    assert_insecure mode_owner shared/bobs
    run check --secure shared
    assert_insecure mode_other shared
}

@test "--secure looks above the current directory, and above a link as well as its target" {
    require_root
    make_directory open 777
    mkdir open/d
    make_file open/d/f
    make_file f
    ln -s ../f open/out
    ln -s open/d/f in
    for path in open/out in; do
        run check --secure "$path"
        assert_insecure mode_other open
    done
    cd open/d
    run check --secure f
    assert_insecure mode_other open
}
