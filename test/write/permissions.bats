#!/usr/bin/env bats
# Who may write what, --force, and the directories and flags that restrict a write.
# filesystems: ext4 tmpfs

load ../lib/common

@test "one's own read-only file is refused, though rename could replace it" {
    make_home_file 444
    for strategy in auto atomic inplace rename; do
        run as_alice safewrite --json --strategy="$strategy" f <<<new
        assert_error permission_denied error.errno=EACCES
    done
    assert_content f old
}

@test "--force replaces one's own read-only file, which stays read-only" {
    make_home_file 444
    setfattr -n user.note -v kept f
    before=$(identity_of f)
    run as_alice safewrite --json --force f <<<new
    assert_ok strategy=atomic
    assert_content f new
    assert_identity f "$before"
}

@test "--force does not take over another's file, nor split a link" {
    make_home_file 444
    ln f link
    make_file g 644 "$BOB:$BOB"
    for target in f g; do
        run as_alice safewrite -f "$target" <<<new
        assert_failure 1
        assert_content "$target" old
    done
}

@test "--force with rename does take over another's file" {
    make_home_file
    chown "$BOB" f
    run as_alice safewrite --json -f --strategy=rename f <<<new
    assert_warning identity_changed "file.uid=$ALICE"
}

@test "root writes a read-only file" {
    require_root
    make_file f 444
    run safewrite --json f <<<new
    assert_ok file.mode=0444
}

@test "write access through an ACL is enough" {
    make_home_file 600
    setfacl -m "u:$BOB:rw" f
    run as_bob safewrite --json f <<<new
    assert_ok strategy=inplace
    assert_content f new
}

@test "one's own file in root's directory is written in place" {
    make_file_in_closed_directory
    before=$(identity_of f)
    run as_alice safewrite --json f <<<new
    assert_ok strategy=inplace reason=directory
    assert_content f new
    assert_identity f "$before"
}

@test "another's file in a sticky directory is written in place" {
    require_root
    chmod 1777 .
    make_file f 666
    run as_bob safewrite --json f <<<new
    assert_ok strategy=inplace reason=directory
    assert_content f new
}

@test "a file cannot be created in root's directory" {
    require_root
    run as_alice safewrite --json f <<<new
    assert_error permission_denied error.errno=EACCES
    assert_entries
}

@test "the message names the directory that cannot be entered" {
    require_root
    mkdir -p closed/open
    make_file closed/open/f 666
    chmod 700 closed
    run as_alice safewrite closed/open/f <<<new
    assert_message 1 'closed: it is drwx------ root:root'
}

@test "a directory that cannot be listed is written to, and synced as a whole" {
    make_home_file
    chmod 300 .
    run traced "${AS_ALICE[@]}" safewrite --json f <<<new
    assert_ok strategy=atomic durable=true
    assert_calls_in_order '^renameat' '^syncfs.* = 0'
    ln f link
    run as_alice safewrite --json f <<<newer
    assert_ok strategy=inplace durable=true
    assert_content f newer
}

@test "a read-only mount is permission_denied" {
    require_root
    mkdir source mount
    make_file source/f
    bind_mount source mount ro
    for target in mount/f mount/missing; do
        run safewrite --json --force "$target" <<<new
        assert_error permission_denied error.errno=EROFS
    done
}

@test "an immutable or append-only file is refused, even with --force" {
    require_root
    make_file f
    for flag in i a; do
        chattr "+$flag" f
        run safewrite --json --force f <<<new
        assert_error permission_denied error.errno=EPERM
        chattr "-$flag" f
    done
    assert_content f old
}

@test "a file in an immutable or append-only directory is written in place" {
    require_root
    for flag in i a; do
        make_file f
        chattr "+$flag" .
        run safewrite --json f <<<new
        assert_ok strategy=inplace reason=directory
        chattr "-$flag" .
        assert_content f new
        assert_entries f
    done
}

@test "an append-only directory takes a new file, and no temporary one" {
    require_root
    chattr +a .
    run safewrite --json --validate='test -s "$1"' f <<<new
    assert_ok action=created
    assert_content f new
    assert_entries f
}

@test "a write-only file is replaced" {
    make_home_file 200
    run as_alice safewrite --json f <<<new
    assert_success
    assert_content f new
    assert_stat f %a 200
}

@test "a write-only file cannot be filtered, compared or backed up" {
    make_home_file 200
    run as_alice safewrite --json --filter f -- echo new
    assert_error permission_denied
    run as_alice safewrite --json --if-match="$(sha256_of <f)" f <<<new
    assert_error permission_denied
    run as_alice safewrite --backup f <<<new
    assert_failure 1
    assert_content f old
    assert_entries f
}

@test "--if-changed asks no write permission for equal content" {
    make_home_file 444
    run as_alice safewrite --json -C f <<<old
    assert_ok action=unchanged
    run as_alice safewrite --json -C f <<<new
    assert_error permission_denied
}

@test "an append-only directory takes no new file that could not be verified" {
    require_root
    chattr +a .
    run safewrite --json --verify=true f <<<new
    assert_error permission_denied
    assert_entries
}

@test "a umask that closes everything does not stop a write" {
    make_home_file
    for strategy in atomic inplace; do
        with_umask 777 as_alice safewrite --strategy="$strategy" --validate='test -r "$1"' f <<<new
        assert_stat f %a 644
    done
    with_umask 777 as_alice safewrite g <<<new
    assert_stat g '%a %s' '0 4'
}

@test "a current directory that cannot be entered is named" {
    require_root
    chmod 700 .
    run as_alice safewrite f <<<new
    assert_message 1 "$WORK"
}

@test "a staged file that was given away in a sticky directory is still cleaned up" {
    require_root
    make_directory . 1777 "$BOB:$BOB"
    run without_capabilities fowner safewrite --owner="$ALICE" --mode=4755 f <<<new
    assert_failure 1
    assert_entries
}

@test "a refusal says who was refused" {
    require_root
    make_file f 644 && make_file secret 600 && make_file "$HOME/own" 644 "$ALICE:$ALICE"
    for arguments in f missing "--from=secret $HOME/own" "--backup-file=saved $HOME/own" \
        "--owner=0 $HOME/own"; do
        # shellcheck disable=SC2086
        run as_alice safewrite $arguments <<<new
        assert_message 1 "running as $ALICE"
    done
}
