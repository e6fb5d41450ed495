#!/usr/bin/env bats
# What an audit asks: --all-but, and the assertions about absence, owners and shared directories.

load checks

assert_granted_by() {
    assert_equal "$(jq -r '.checks[0].granted_by[] | "\(.path) \(.rule) \(.who)"' <<<"$output")" \
        "$(printf '%s\n' "$@")"
}

@test "--all-but heeds the whole path, even above the current directory" {
    make_root
    make_directory image/d 700
    make_directory image/d/e 755
    make_file image/d/e/f 644
    run check_image --deny=read --all-but= /d/e/f
    assert_check ok ok
    run env -C image/d/e safewrite checkperm --deny=read --all-but= f
    assert_check ok ok
    chmod 711 image/d
    run check_image --deny=read --all-but= /d/e/f
    assert_check error allowed 'details=anyone can read /d/e/f'
    assert_granted_by '/d/e/f mode_other others'
}

@test "--all-but takes no directory for a barrier that only a link or .. passes" {
    require_root
    make_directory priv 700
    make_directory pub 777
    make_file pub/key 666
    ln -s ../pub/key priv/link
    ln -s ../pub priv/way
    run env -C priv safewrite checkperm --deny=read --all-but= ../pub/key
    assert_check error allowed
    run env -C priv safewrite checkperm -R --deny=read --all-but= ../pub
    assert_paths ../pub ../pub/key
    run check --deny=read,save,sqlite,create,delete --all-but= priv/link priv/way/key
    assert_each .code allowed{,,} ok ok allowed{,,,,}
    make_file priv/key 644
    ln -s ../priv/key pub/link
    run check --deny=read --all-but= pub/link pub/../priv/key
    assert_each .code ok ok
}

@test "--all-but is uncertain of a file with another hard link that only directories protect" {
    make_root
    make_directory image/priv 700
    for name in {1..20}; do make_file "image/priv/$name" 644; done
    ln image/priv/13 image/open
    run check_image --deny=read --all-but= /priv/13
    assert_check error uncertain
    assert_output --partial 'it has another hard link'
    run check_image -R --deny=read --all-but= /priv
    assert_paths /priv/13
    run check_image --deny=write,delete --all-but= /priv/13
    assert_each .code ok ok
}

@test "--all-but is uncertain of a path that the caller cannot follow" {
    require_root
    make_directory priv 700
    make_file f 644
    ln -s ../f priv/link
    run as_alice safewrite checkperm --deny=read --all-but= priv/link
    assert_check error uncertain
    assert_output --partial 'the caller cannot look into'
}

@test "a uid without an account is not kept out by the group of the same number" {
    make_root
    make_directory image/d 705 0:4999
    make_file image/d/f 600 4999:0
    run check_image --deny=read --all-but= /d/f
    assert_check error allowed 'details=4999 can read /d/f'
}

@test "a uid without an account is not exempt through the group of the same number" {
    make_root
    make_file image/f 600 "$TEAM:0"
    run check_image --deny=read --all-but=:team /f
    assert_check error allowed "details=$TEAM can read /f"
    run check_image --deny=read --all-but="$TEAM" /f
    assert_check ok ok
}

@test "a group counts through its members, who can be exempt by name or by group" {
    make_root
    make_file image/f 640 "0:$TEAM"
    run check_image --deny=read --all-but=app /f
    assert_check error allowed 'details=bob can read /f'
    assert_granted_by '/f mode_group :team'
    for who in bob :team app,:bob; do
        run check_image --deny=read --all-but="$who" /f
        assert_check ok ok
    done
    chgrp 4999 image/f
    run check_image --deny=read --all-but= /f
    assert_check ok ok
}

@test "granted_by names each way in: past a directory, by an ACL, and as an owner who could chmod" {
    make_root
    make_directory image/d 750 "0:$TEAM"
    make_file image/d/f 600 4999
    setfacl -m "u:$BOB:r" image/d/f
    setfacl -m u:4999:x image/d
    chmod u= image/d/f
    run check_image --deny=read --all-but= /d/f
    assert_granted_by '/d acl_group :team' '/d/f acl_user bob' '/d acl_user 4999' '/d/f mode_owner 4999'
    run check_image --format=text --deny=read --all-but= /d/f
    assert_line '      /d/f lets in bob (acl_user)'
}

@test "a scan finds the one file whose ACL differs from its neighbours'" {
    make_root
    for name in {1..20}; do make_file "image/etc/$name" 640; done
    setfacl -m "u:$BOB:r" image/etc/13
    run check_image -R --include='[0-9]*' --deny=read --all-but= /etc
    assert_paths /etc/13
    assert_fields summary.ok=19
}

@test "--all-but needs --deny, and takes users and groups apart" {
    run check --all-but=0 .
    assert_message 2 '--all-but needs --deny'
    run check --deny=read --all-but=0:0 .
    assert_message 2 'name users and groups apart'
}

@test "--absent fails for anything with that name, a dangling link too" {
    make_file f
    mkdir t
    ln -s nowhere t/.rhosts
    run check --absent gone f/below f t/.rhosts
    assert_each '"\(.code) \(.actual)"' 'ok null'{,} 'mismatch file' 'mismatch symlink'
    run check -R --absent --include=.rhosts t
    assert_check error mismatch path=t/.rhosts
}

@test "--absent does not pass where the caller cannot look" {
    require_root
    make_directory closed 700
    run as_alice safewrite checkperm --absent closed/f
    assert_check error denied
}

@test "--known-owner wants both the uid and the gid in the user database" {
    make_root
    make_file image/known 644 "$ALICE:$TEAM"
    make_file image/no-user 644 "4999:$TEAM"
    make_file image/no-group 644 "$ALICE:4999"
    run check_image --known-owner known no-user no-group
    assert_each '"\(.code) \(.actual) \(.repair[0][1])"' 'ok null null' 'mismatch 4999:team 0' \
        'mismatch app:4999 :0'
}

@test "--sticky concerns only directories that anyone can write" {
    make_directory open 777
    make_directory shared 1777
    make_directory team 775
    make_file f 666
    run check --sticky open shared team f
    assert_each .code mismatch ok ok ok
    assert_repair 'chmod a+t -- ./open'
}

@test "--owner takes any one of a list" {
    make_root
    make_file image/f 640 "0:$TEAM"
    run check_image --owner=root:root,root:team f
    assert_check ok ok
    run check_image --owner=app:team,root:root f
    assert_check error mismatch expected=app:team,root:root actual=root:team
    assert_repair 'chown :0 -- ./image/f'
}

@test "a mode as ls prints it means what it shows" {
    for mode in 755 640 0 4755 2644 1777 7000; do
        rm -f f
        make_file f "$mode"
        shown=$(stat -c %A f)
        run check --mode="$shown" --max-mode="${shown:1}" --min-mode="$shown+" f
        assert_success
        chmod 421 f
        run check --mode="$shown" f
        assert_check error mismatch "expected=$(printf %04d "$mode")"
    done
}
