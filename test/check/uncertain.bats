#!/usr/bin/env bats
# What cannot be known, and systems that hold facts back.

load checks

setup() {
    common_setup
    require_root
}

@test "on FUSE and proc either answer is uncertain, which fails --deny and --secure" {
    mount_filesystem fuse m
    make_file m/f
    run check_alice --need=read,write --deny=write --secure m/f
    assert_each '"\(.status) \(.code) \(.errno)"' {warn,warn,error,error}' uncertain null'
    run check --need=read /proc/self/status
    assert_check warn uncertain
}

@test "a sure refusal on the way there is not uncertain" {
    make_directory closed 700
    mount_filesystem fuse closed/m
    run check_alice --need=read closed/m
    assert_denied EACCES mode_other closed
}

@test "what the caller cannot examine for another user is uncertain" {
    make_directory bobs 700 "$BOB"
    run as_alice safewrite checkperm --user="$BOB" --need=read --deny=read --secure bobs/f
    assert_each '"\(.status) \(.code)"' {warn,error,error}' uncertain'
    assert_output --partial "the caller cannot look into $WORK/bobs"
    run as_alice safewrite checkperm --user=4103 --need=read bobs/f
    assert_denied EACCES mode_other bobs
}

@test "a refusal that the rules do not explain still stands for the caller" {
    mkdir d
    run inject openat:error=EACCES -P d safewrite checkperm --need=read d/f
    assert_check error denied errno=EACCES 'blockers=[]'
}

@test "in a user namespace a capability counts only for mapped ids" {
    require_user_namespaces
    make_file mine 0
    make_file hers 600 "$ALICE"
    make_file her_group 0 "0:$ALICE"
    local inside=(unshare --map-root-user)
    run "${inside[@]}" safewrite checkperm --need=read mine hers her_group
    assert_each '"\(.code) \(.blockers[0].rule)"' 'ok null' 'denied unmapped_id'{,}
    "${inside[@]}" cat mine
    assert_unreadable hers "${inside[@]}"
    run "${inside[@]}" safewrite checkperm --owner=65534 --secure hers
    assert_each .code uncertain uncertain
}

@test "a user who reads as the overflow id may or may not be the owner" {
    require_user_namespaces
    make_file hers 600 "$ALICE:$ALICE"
    make_file open 666 "$ALICE:$ALICE"
    make_file named 640 "0:0"
    setfacl -m "u:$BOB:r" named
    make_directory shared 1777
    make_file shared/hers 666 "$ALICE"
    run as_bob unshare --map-user=65534 --map-group=65534 \
        safewrite checkperm --need=read hers open named
    assert_each .code uncertain ok uncertain
    run as_bob unshare --map-user=65534 safewrite checkperm --need=delete shared/hers
    assert_check warn uncertain
    run as_bob_in_team unshare --map-current-user safewrite checkperm --need=read named
    assert_check warn uncertain
}

# bats test_tags=release-only
@test "without /proc, only a verdict that hangs on what it would tell is uncertain" {
    make_file group_reads 640
    make_file private 600
    make_file hers 664 "$ALICE"
    run without_proc safewrite checkperm --user="$ALICE" --need=read,write group_reads private hers
    assert_each .code uncertain denied denied denied ok ok
    run without_proc safewrite checkperm --user="$ALICE" --secure hers
    assert_check error uncertain "details=cannot tell: the ACL of $WORK/hers cannot be read"
    run without_proc safewrite checkperm --need=save private
    assert_check ok ok strategy=null reason=null

    make_directory shared 1777
    make_file shared/bobs 666 "$BOB"
    as_bob ln -s ../private shared/link
    run without_proc safewrite checkperm --need=write shared/bobs shared/link
    assert_each .code uncertain uncertain
}

# bats test_tags=release-only
@test "without statx, inode flags that cannot be read make a change uncertain" {
    make_file f 666
    chattr +i f
    run without_proc refuse ENOSYS statx safewrite checkperm --need=read,write,delete f
    assert_each .code ok uncertain uncertain
    assert_output --partial "the inode flags of $WORK/f cannot be read"
}

@test "with statx or faccessat2 refused the answers are the same" {
    mkdir -p t/d
    make_file t/d/immutable 666
    make_file t/log 666
    make_file t/private 600
    chattr +i t/d/immutable
    chattr +a t/log
    make_file t/mounted 666
    bind_mount t/mounted t/mounted ro
    local command=(safewrite checkperm -R --all --user="$ALICE" '--need=read,write,delete' t)
    local expected
    run -1 "${command[@]}"
    assert_json '.summary | .ok > 0 and .error > 0'
    expected=$output
    for errno in EPERM ENOSYS; do
        run refuse "$errno" statx,faccessat2 "${command[@]}"
        assert_failure 1
        assert_output "$expected"
    done
}

@test "the fs.protected_* settings apply to strangers' entries in shared sticky directories" {
    make_directory world 1777
    make_directory team 1775 "0:$TEAM"
    make_file world/f 666 "$BOB"
    make_file team/f 666 "$BOB"
    mkfifo -m 666 world/fifo
    chown "$BOB" world/fifo
    make_file f 666
    as_bob ln -s ../f world/last
    as_bob ln -s .. world/middle
    local symlinks regular expected
    while read -r symlinks regular expected; do
        run with_protections "$symlinks" "$regular" safewrite checkperm --user="$ALICE" \
            --need=write world/f world/fifo team/f world/last world/middle/f
        assert_json '[.checks[] | .blockers[0].rule // "-" | ltrimstr("protected_")] | join(" ") == $e' \
            --arg e "$expected"
    done <<EOF
0 0 - - - - -
1 0 - - - symlink -
0 1 regular regular - - -
0 2 regular regular regular - -
EOF
    chmod 1755 team
    run with_protections 0 2 safewrite checkperm --user="$ALICE" --need=write team
    assert_check error denied 'fix=[]'
}
