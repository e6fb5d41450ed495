#!/usr/bin/env bats
# Corners of local file systems: compression, projects, inodes, and calls that fail half way.

load ../lib/common

# Uses up the inodes of the current file system.
use_all_inodes() {
    local count=0
    while : >"filler-$count"; do
        count=$((count + 1))
    done 2>/dev/null
    assert_equal "$(stat -f -c %d .)" 0
}

used_kibibytes() {
    sync -f . && df --output=used . | tail -n 1
}

# bats test_tags=all-only
@test "a compressed file on btrfs stays compressed" {
    enter_filesystem btrfs
    touch f && chattr +c f
    before=$(used_kibibytes)
    yes 'the same line' | head -c 30000000 | safewrite --strategy=atomic f
    growth=$(($(used_kibibytes) - before))
    ((growth < 10000)) || fail "30 MB of one line took $growth KiB"
    assert_stat f %s 30000000
}

# bats test_tags=all-only
@test "--backup works on an xfs file whose project is not its directory's" {
    enter_filesystem xfs
    mkdir project && chattr +P -p 7 project
    make_file project/f && chattr -p 8 project/f
    safewrite --backup project/f <<<new
    assert_content project/f new
    assert_content project/f~ old
    assert_regex "$(lsattr -p project/f)" '^ *8 '
}

# bats test_tags=all-only
@test "--backup-file works into another xfs project" {
    enter_filesystem xfs
    mkdir here there
    chattr +P -p 7 here
    chattr +P -p 8 there
    make_file here/f
    safewrite --backup-file=there/saved here/f <<<new
    assert_content there/saved old
}

@test "where linkat is refused but O_TMPFILE is not, a named file is used" {
    for errno in EPERM EACCES ENOSYS; do
        run refuse "$errno" linkat safewrite --json "$errno" <<<old
        assert_ok action=created
        run refuse "$errno" linkat safewrite --json --backup "$errno" <<<new
        assert_ok strategy=atomic
        assert_content "$errno" new
        assert_content "$errno~" old
    done
}

@test "with no free inode, a write in place and an append use the state directory" {
    enter_filesystem ext4 8M
    make_file f
    use_all_inodes
    run safewrite --json --strategy=inplace f <<<new
    assert_ok
    run safewrite --json --append f <<<more
    assert_ok
    assert_content f new more
}

@test "with no free inode, a killed write in place is still recovered" {
    enter_filesystem ext4 8M
    touch f
    use_all_inodes
    interrupt_write
    safewrite --recover f
    cmp f "$OLD"
}

@test "a setting of a FUSE connection is written as a stream" {
    enter_filesystem bindfs
    mkdir "$SANDBOX/connections" && mount -t fusectl none "$SANDBOX/connections"
    setting=$SANDBOX/connections/$(stat -c %Ld .)/max_background
    run safewrite --json "$setting" <<<20
    assert_ok strategy=stream
    assert_content "$setting" 20
}

@test "a rollback that cannot give the file back to its owner does not call it unchanged" {
    require_root
    make_directory . 777
    make_file f 644 "$ALICE:$ALICE"
    run as_bob safewrite --strategy=rename --force --verify=false f <<<new
    assert_failure
    assert_content f old
    [[ $(stat -c %u f) == "$ALICE" ]] || refute_output --partial unchanged
}

@test "a failed rename after which the name is missing is not called unchanged" {
    make_file f
    start_stepping paused renameat,renameat2:error=EIO:when=1 safewrite f <<<new
    await_stop 1
    rm f
    resume
    if ((status == 0)); then
        assert_content f new
    else
        refute_output --regexp 'unchanged|nothing was written'
    fi
    expect_litter
}
