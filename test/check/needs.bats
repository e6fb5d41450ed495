#!/usr/bin/env bats
# --need and --deny: the verdict, the errno and what is named as in the way.

load checks

@test "with nothing asked, read and write are checked for the caller" {
    make_file f 600
    run check f
    assert_success
    assert_each .name read write
    assert_fields schema=1 status=ok summary.ok=2 summary.warn=0 summary.error=0 \
        checks.0.path=f checks.0.errno=null "checks.0.user.uid=$EUID" checks.0.file.type=file \
        checks.0.file.mode=0600 'checks.0.blockers=[]' 'checks.0.fix=[]'
}

@test "there is one check for each path and question, in the order given" {
    make_file a
    make_file b
    run check b --need=write,read --type=file --deny=sqlite --need=read,create a
    assert_each '"\(.path) \(.name)"' {'b ','a '}{write,read,type,deny:sqlite,create}
}

@test "a directory that the user cannot enter is named, and hides what is missing" {
    require_root
    make_directory app 700
    make_directory app/data 777
    run check_alice --need=write app/data
    assert_denied EACCES mode_other app
    assert_fields checks.0.blockers.0.lacks=x checks.0.blockers.1=null checks.0.file.mode=0777 \
        "checks.0.details=uid $ALICE cannot enter $WORK/app: it is drwx------ root:root"

    make_file f
    for path in app/absent app/../f; do
        run check_alice --need=read "$path"
        assert_denied EACCES mode_other app
    done
}

@test "all blockers are listed once, the first one first" {
    require_root
    make_directory a 700
    make_directory a/b 744
    make_file a/b/f 600
    run check_alice --need=delete,write a/../a/b/f
    assert_each '[.blockers[] | "\(.path | split("/")[-1]):\(.lacks)"] | join(" ")' \
        'a:x b:wx' 'a:x b:x f:w'
}

@test "access through an ACL entry or a supplementary group alone counts" {
    require_root
    make_file by_acl 600
    setfacl -m "u:$ALICE:rw" by_acl
    run check_alice --need=write by_acl
    assert_check ok ok

    make_file by_group 660 "0:$TEAM"
    run check_alice --groups="7,$TEAM" --need=write by_group
    assert_check ok ok
    run as_bob_in_team safewrite checkperm --need=write by_group
    assert_check ok ok
    run as_bob_in_team safewrite checkperm --groups= --need=write by_group
    assert_denied EACCES mode_other by_group
    run check --user="$ALICE:$TEAM" --need=write by_group
    assert_check ok ok "user.gid=$TEAM"
}

@test "a user's groups come from the group database" {
    require_root
    echo "alice:x:$ALICE:$ALICE::/:/bin/sh" >"$SCRATCH/passwd"
    printf '%s\n' one:x:11:alice two:x:12:alice "team:x:$TEAM:alice" >"$SCRATCH/group"
    make_file f 660 "0:$TEAM"
    run unshare --mount sh -ec 'for f in passwd group; do mount --bind "$SCRATCH/$f" "/etc/$f"; done
        safewrite checkperm -u alice --need=write f'
    assert_check ok ok user.name=alice "user.uid=$ALICE" 'details=alice can write f'
}

@test "root writes a 0444 file, runs none without an x bit, and is nobody without capabilities" {
    require_root
    make_file f 444 "$ALICE"
    run check --need=write f
    assert_check ok ok
    run check --need=exec f
    assert_denied EACCES mode_group f
    run without_capabilities dac_override safewrite checkperm --need=write f
    assert_denied EACCES mode_group f
}

@test "a read-only mount, +i and +a each refuse a write to a 0666 file" {
    require_root
    for name in mounted immutable log; do make_file "$name" 666; done
    bind_mount mounted mounted ro
    chattr +i immutable
    chattr +a log
    run check --need=write mounted
    assert_denied EROFS readonly_mount mounted
    run check --need=write immutable
    assert_denied EPERM immutable immutable
    run check --need=write log
    assert_denied EPERM append_only log
    run check --need=append log
    assert_check ok ok
}

@test "each rule has its own explanation" {
    require_root
    make_directory shared 1777
    make_file shared/bobs 666 "$BOB"
    mknod -m 666 shared/null c 1 3
    chown "$BOB" shared/null
    mkdir m
    mount -t tmpfs -o noexec,nodev none m
    make_file m/program 755
    mknod -m 666 m/null c 1 3
    for name in user group mask; do make_file "$name" 666; done
    setfacl -m "u:$ALICE:r" user
    setfacl -m "g:$ALICE:r" group
    setfacl -m "u:$ALICE:rw,m::r" mask
    mkfifo -m 777 fifo

    while read -r need path errno rule culprit text; do
        run check_alice --need="$need" "$path"
        assert_denied "$errno" "$rule" "$culprit"
        assert_output --partial "$text"
    done <<EOF
delete shared/bobs EPERM sticky shared cannot remove a name from
write shared/null EACCES protected_regular shared/null shared sticky directory
exec m/program EACCES noexec_mount m/program cannot execute
read m/null EACCES nodev_mount m/null on a nodev mount
write user EACCES acl_user user -rw-rw-rw-+ root:root, and the user's ACL entry
write group EACCES acl_group group no ACL entry of the user's groups
write mask EACCES acl_mask mask the ACL's mask
exec fifo EACCES wrong_type fifo it is a FIFO
EOF
    run check --need=delete m
    assert_denied EBUSY mountpoint m
}

@test "a script must be readable too, and a program need not be" {
    require_root
    echo '#!/bin/sh' >script
    cp /bin/true program
    chmod 711 script program
    run check_alice --need=exec script
    assert_check error denied blockers.0.lacks=r
    run check_alice --need=exec program
    assert_check ok ok
    run as_alice safewrite checkperm --need=exec program
    assert_check warn uncertain
}

@test "create and delete concern a link itself, and no name that is only dots" {
    require_root
    make_directory mine 755 "$ALICE"
    make_file f
    ln -s ../f mine/link
    ln -s .. mine/up
    run check_alice --need=create,delete,write mine/link
    assert_each '"\(.code) \(.file.type)"' 'ok symlink' 'ok symlink' 'denied file'
    run check --need=delete mine/up/ mine/. mine/.. mine/
    assert_each .errno ENOTDIR EINVAL ENOTEMPTY null
    run check --need=create mine/. mine/..
    assert_each .errno EEXIST EEXIST
}

@test "a missing path warns unless something asked for requires it" {
    run check absent
    assert_success
    assert_each '"\(.status) \(.code) \(.creatable) \(.file)"' 'warn missing true null'{,}
    run check --strict absent
    assert_failure 1
    run check --deny=read no/such/directory
    assert_check warn missing creatable=false errno=ENOENT \
        "details=no/such/directory does not exist: there is no no in $WORK"
    for option in --need=read --need=delete --type=file --max-mode=600 --secure; do
        run check "$option" absent
        assert_check error missing
        run check --optional "$option" absent
        assert_check ok ok
    done
    run check --need=read ''
    assert_check error missing
}

@test "create, save and sqlite are judged on a missing name" {
    require_root
    make_directory mine 755 "$ALICE"
    run check_alice --need=create,save,sqlite --deny=create,save,sqlite mine/new
    assert_each '"\(.status) \(.code)"' 'ok ok'{,} 'warn missing' 'error allowed'{,,}
    run check_alice --need=create,save,sqlite --deny=create,save,sqlite new
    assert_each '"\(.status) \(.code)"' 'error denied'{,,} 'ok ok'{,,}
    run check_alice --need=create,save,sqlite mine/no/new
    assert_each '"\(.status) \(.code)"' 'error missing'{,,}
}

@test "a loop, a file in the way and an overlong name are results, and the rest is checked" {
    make_file f
    ln -s loop loop
    run check --need=read loop f/x "$(printf 'n%.0s' {1..300})" "$(printf './%.0s' {1..2100})f" f
    assert_failure 1
    assert_each '"\(.code) \(.errno)"' 'os_error '{ELOOP,ENOTDIR,ENAMETOOLONG,ENAMETOOLONG} 'ok null'
}

@test "no link is followed on a nosymfollow mount" {
    require_root
    mkdir m
    mount -t tmpfs -o nosymfollow none m
    ln -s . m/link
    run ls m/link/
    assert_failure
    assert_output --partial 'Too many levels of symbolic links'
    run check --need=read m/link
    assert_check error os_error errno=ELOOP
}

@test "--deny fails on what is allowed, or would be after the user's own chmod" {
    require_root
    make_file f 640
    run check_alice --deny=read f
    assert_check ok ok name=deny:read errno=EACCES blockers.0.rule=mode_other 'fix=[]'
    chmod 644 f
    run check_alice --deny=read f
    assert_check error allowed

    make_directory hers 0 "$ALICE"
    make_file hers/f 644
    run check_alice --deny=read,write hers/f
    assert_each .code allowed ok
    assert_output --partial "after a chmod of $WORK/hers"
    run as_alice safewrite checkperm --deny=read hers/f
    assert_check error uncertain
}

@test "a relative path starts at the current directory, but not for sqlite" {
    require_root
    make_directory closed 700
    make_directory closed/open 777
    make_file closed/open/db 666
    cd closed/open
    run check_alice --need=write,sqlite db
    assert_each .code ok denied
    run as_alice safewrite checkperm --need=write,sqlite db
    assert_each '.blockers[0].path' null "$WORK/closed"
    cd "$WORK/closed"
    run as_alice safewrite checkperm --need=read open
    assert_denied EACCES mode_other closed
}

@test "sqlite needs the directory and each side file, but only the files in WAL mode" {
    require_root
    make_file db 666
    run check_alice --need=sqlite db
    assert_denied EACCES mode_other .
    make_file db-wal 666
    make_file db-shm 644 "$BOB"
    run check_alice --need=sqlite db
    assert_denied EACCES mode_other db-shm
    chmod 666 db-shm
    run check_alice --need=sqlite db
    assert_check ok ok

    ln -s db db-journal
    run check --need=sqlite db
    assert_denied ELOOP wrong_type db-journal
    run check --need=sqlite .
    assert_denied EISDIR wrong_type .
}

@test "sqlite has a limit of its own on paths" {
    local long
    long=$(printf 'n%.0s' {1..250})
    mkdir -p "$long/$long"
    run sqlite3 "$long/$long/db" 'create table t(x)'
    assert_failure
    assert_output --partial 'unable to open database'
    run check --need=sqlite "$long/$long/db" "${long}name"
    assert_each .errno ENAMETOOLONG ENAMETOOLONG
}

@test "--deny takes no comfort from what stops only an open with O_CREAT" {
    require_root
    make_directory shared 1777
    mknod -m 666 shared/null c 1 3
    chown "$BOB" shared/null
    as_alice dd of=shared/null conv=nocreat,notrunc status=none <<<x
    run check_alice --need=write --deny=write,append shared/null
    assert_each .code denied allowed allowed
}

@test "--deny holds where the user's own chmod would be refused" {
    require_root
    make_file f 0 "$ALICE"
    chattr +i f
    run check_alice --deny=read f
    assert_check ok ok
}

@test "accounts that share a uid have their own groups" {
    require_root
    printf '%s\n' "first:x:$ALICE:$ALICE::/:" "second:x:$ALICE:$BOB::/:" >"$SCRATCH/passwd"
    echo "team:x:$TEAM:second" >"$SCRATCH/group"
    make_file f 640 "0:$TEAM"
    # shellcheck disable=SC2016  # For the inner shell.
    run unshare --mount sh -c 'mount --bind "$0/passwd" /etc/passwd &&
        mount --bind "$0/group" /etc/group && exec safewrite checkperm --policy=-' "$SCRATCH" \
        <<<$'f user=first deny=read\nf user=second deny=read'
    assert_each '"\(.user.name) \(.user.gid) \(.code)"' "first $ALICE ok" "second $BOB allowed"
}
