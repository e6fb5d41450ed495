#!/usr/bin/env bats
# Writing in place: each failure is told apart, and the old content is put back.
# filesystems: ext4 tmpfs

load ../lib/common

setup() {
    common_setup
    make_versions
}

# fail_on_target CALL:ACTION [STRACE_OPTION]...
fail_on_target() {
    run inject "$@" -P f safewrite --json --strategy=inplace f <"$NEW"
}

@test "the target is opened without creating, truncating, following or blocking" {
    traced safewrite --strategy=inplace f <"$NEW"
    assert_calls_in_order '"f", O_(RDWR|WRONLY).*O_NOCTTY.*O_NONBLOCK.*O_NOFOLLOW'
    refute_call '"f", .*O_(CREAT|TRUNC)'
    refute_call "^ftruncate\([0-9]+<$WORK/f>, 0\)"
}

@test "space is reserved before the first byte changes" {
    make_versions 9000 20000
    traced -P f safewrite --strategy=inplace f <"$NEW"
    assert_calls_in_order ^fallocate ^pwrite64
    cat "$OLD" >f
    fail_on_target fallocate:error=ENOSPC
    assert_error no_space
    cmp f "$OLD"
}

@test "a file system without fallocate is written all the same" {
    make_versions 9000 20000
    fail_on_target fallocate:error=EOPNOTSUPP
    assert_ok
    cmp f "$NEW"
}

@test "a failed write is inplace_write_failed" {
    fail_on_target pwrite64:error=EIO:when=1
    assert_error inplace_write_failed error.errno=EIO
    cmp f "$OLD"
}

@test "a write that runs out of space or quota is no_space" {
    for errno in ENOSPC EDQUOT EFBIG; do
        fail_on_target "pwrite64:error=$errno:when=1"
        assert_error no_space "error.errno=$errno"
        cmp f "$OLD"
    done
}

@test "a failed truncate is inplace_truncate_failed" {
    fail_on_target ftruncate:error=EIO:when=1
    assert_error inplace_truncate_failed error.errno=EIO
    cmp f "$OLD"
}

@test "a failed sync is rolled back, from shorter and from longer content" {
    for size in 9000 50000 400000; do
        make_versions 20000 "$size"
        fail_on_target fsync:error=EIO:when=1
        assert_error inplace_write_failed error.errno=EIO
        assert_json '.error.message | test("sync|flush")'
        cmp f "$OLD"
    done
}

# Prints which close of the target it is that follows the sync.
final_close() {
    traced -P f safewrite --strategy=inplace f <"$NEW"
    cat "$OLD" >f
    assert_calls_in_order ^fsync ^close || return
    echo $(($(sed '/^fsync/q' "$SCRATCH/trace" | grep -c '^close') + 1))
}

@test "a failed close is reported as such, and rolled back" {
    fail_on_target "close:error=EIO:when=$(final_close)"
    assert_error inplace_write_failed error.errno=EIO
    assert_json '.error.message | test("clos")'
    cmp f "$OLD"
}

@test "a failed close does not hide an earlier error" {
    fail_on_target ftruncate:error=EIO:when=1 -e "inject=close:error=ENOSPC:when=$(final_close)"
    assert_fields status=error error.errno=EIO
    assert_json '.error.message | test("clos") | not'
    safewrite --recover f
    cmp f "$OLD"
}

@test "an interrupted write is tried again, but not for ever" {
    fail_on_target pwrite64:error=EINTR
    assert_fields status=error error.errno=EINTR
    safewrite --recover f
    fail_on_target pwrite64:error=EINTR:when=1..3
    assert_ok
    cmp f "$NEW"
}

@test "a write that makes no progress is an error, not a loop" {
    fail_on_target pwrite64:retval=0
    assert_failure
    safewrite --recover f
    cmp f "$OLD"
}

@test "when the rollback fails too it is exit 6, and the undo copy stays for --recover" {
    fail_on_target ftruncate:error=EIO -e inject=pwrite64,copy_file_range:error=EIO:when=2+
    assert_error needs_recovery
    assert_json '.error.message + .error.hint | contains("--recover")'
    assert_mixed
    safewrite --recover f
    cmp f "$OLD"
}

@test "a rollback restores the setuid bit that writing cleared" {
    make_home_file 4755
    run inject fsync:error=EIO:when=1 -P f "${AS_ALICE[@]}" safewrite --strategy=inplace f <<<new
    assert_failure 1
    assert_content f old
    assert_stat f %a 4755
}

@test "old content that cannot be read is not recoverable, and a failure is then exit 6" {
    make_home_file 200
    run inject fsync:error=EIO:when=1 -P f \
        "${AS_ALICE[@]}" safewrite --json --strategy=inplace f <<<new
    assert_error needs_recovery warnings.0.code=not_recoverable
}

@test "a target unlinked during the write is reported" {
    pause_after pwrite64 -P f safewrite --json --strategy=inplace f <"$NEW"
    rm f
    resume
    assert_error target_unlinked
    assert_entries
}

@test "a target replaced during the write is reported, and its successor left alone" {
    pause_after pwrite64 -P f safewrite --json --strategy=inplace f <"$NEW"
    mv f moved && make_file f
    resume
    assert_error target_unlinked
    assert_content f old
    cmp -s moved "$OLD" || cmp moved "$NEW"
}

@test "an undo copy that cannot be removed is a warning, and undoes nothing later" {
    run inject unlinkat:error=EIO safewrite --json --strategy=inplace f <"$NEW"
    assert_warning undo_left
    safewrite --recover f
    cmp f "$NEW"
}

@test "staged input that the disk failed to take may read as zeros, and is not trusted" {
    lose_stage() {
        inject "sync_file_range:error=ENODATA:when=$1" safewrite --json "${@:2}" <"$NEW"
    }
    for when in 1 2; do # before the target is touched, and after
        run lose_stage "$when" --strategy=inplace f
        assert_error inplace_write_failed
        run lose_stage "$when" --append f
        assert_error inplace_write_failed
    done
    run lose_stage 1 --append --strategy=atomic f
    assert_error io_error
    cmp f "$OLD"
    run lose_stage 1 /dev/null
    assert_error io_error
    run lose_stage 2 /dev/null
    assert_error stream_failed

    run inject sync_file_range:error=EROFS:when=1 \
        safewrite --json --append --strategy=atomic f <"$NEW"
    assert_error io_error

    run refuse ENOSYS sync_file_range safewrite --json --strategy=inplace f <"$NEW"
    assert_ok
}

@test "a rollback never replays an undo copy that has lost pages" {
    lose_page='copy=$UNDO_OF_F
        dd if=/dev/zero of="$copy" bs=1 count=512 seek=$(($(stat -c %s "$copy") - 512)) \
            conv=notrunc status=none
        false'
    run safewrite --json --no-sync --strategy=inplace --verify="$lose_page" f <"$NEW"
    assert_error needs_recovery
    assert_output --regexp 'the undo copy is damaged.*--recover=discard'
    run safewrite --json --recover=discard f
    assert_warning recovered
    cmp f "$NEW"
}

@test "a disk error under the undo copy keeps a rollback from counting, even with --no-sync" {
    run inject sync_file_range:error=EIO \
        safewrite --json --no-sync --strategy=inplace --verify=false f <"$NEW"
    assert_error needs_recovery
    run safewrite --json --recover f
    assert_warning recovered
    cmp f "$OLD"
}
