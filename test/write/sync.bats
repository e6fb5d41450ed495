#!/usr/bin/env bats
# The syncs happen, in the right order, and a failed one is reported for what it is.
# filesystems: ext4 tmpfs

load ../lib/common

setup() {
    common_setup
    FD='\([0-9]+<'
    SYNC_DIRECTORY="^fsync$FD$WORK>\) += 0"
    SYNC_TEMPORARY="^fsync$FD$WORK/[#.].* = 0"
    SYNC_TARGET="^fsync$FD$WORK/f>\) += 0"
    RENAME_TO_TARGET='^renameat2?\(.*, "f"[,)].* = 0'
}

@test "a new file is written, synced and renamed, and then its directory is synced" {
    traced safewrite f <<<new
    assert_calls_in_order '^p?write.*"new' "$SYNC_TEMPORARY" "$RENAME_TO_TARGET" "$SYNC_DIRECTORY"
}

@test "the staged file of an atomic write has its name and identity before it is synced" {
    make_team_file
    traced safewrite f <<<new
    for step in '^p?write.*"new' ^linkat ^fchown ^fchmod; do
        assert_calls_in_order "$step" "$SYNC_TEMPORARY" "$RENAME_TO_TARGET" "$SYNC_DIRECTORY"
    done
}

@test "the undo copy is on disk before the first byte is overwritten, and goes after the last" {
    make_versions
    traced safewrite --strategy=inplace f <"$NEW"
    assert_calls_in_order "$SYNC_TEMPORARY" '^(rename|link)at.*"\.safewrite-undo-' \
        "$SYNC_DIRECTORY" "^pwrite64$FD$WORK/f>" "^ftruncate$FD$WORK/f>, 9000" "$SYNC_TARGET" \
        '^unlinkat.*"\.safewrite-undo-.* = 0' "$SYNC_DIRECTORY"
}

@test "an undo copy in the state directory is synced there" {
    make_file_in_closed_directory
    traced "${AS_ALICE[@]}" safewrite f <<<new
    sync_state="^fsync$FD$SAFEWRITE_STATE_DIR>"
    assert_calls_in_order "^fsync$FD$SAFEWRITE_STATE_DIR/" "$sync_state" "^pwrite64$FD$WORK/f>" \
        "$SYNC_TARGET" '^unlinkat.*-undo-.* = 0' "$sync_state"
}

@test "an append syncs its undo copy, then writes, then syncs the file" {
    make_file f
    traced safewrite --append f <<<new
    assert_calls_in_order "$SYNC_TEMPORARY" "$SYNC_DIRECTORY" "^write$FD$WORK/f>" "$SYNC_TARGET" \
        '^unlinkat.*-undo-.* = 0' "$SYNC_DIRECTORY"
}

@test "the backup is on disk before the target changes, and has its name before the record goes" {
    make_file f
    traced safewrite --backup f <<<new
    assert_calls_in_order "^fsync$FD$WORK/(#|.*-bak).* = 0" "$SYNC_DIRECTORY" \
        "$RENAME_TO_TARGET" "$SYNC_DIRECTORY" '^renameat.*"f~"' "$SYNC_DIRECTORY" \
        '^unlinkat.*-record-.* = 0' "$SYNC_DIRECTORY"
}

@test "recovery syncs the file before it drops the undo copy" {
    interrupt_write
    traced safewrite --recover f
    assert_calls_in_order "$SYNC_TARGET" '^unlinkat.*-undo-.* = 0' "$SYNC_DIRECTORY"
}

@test "an unchanged file is still synced, with its directory" {
    make_file f
    run traced safewrite --json --if-changed f <<<old
    assert_ok action=unchanged durable=true
    assert_calls_in_order "$SYNC_TARGET" "$SYNC_DIRECTORY"
}

@test "--no-sync makes no sync, and says so" {
    for option in --parents --strategy={atomic,inplace} --append --backup --if-changed; do
        run traced -f safewrite --json --no-sync "$option" a/f < <(pattern new 9000000)
        assert_ok durable=false
        refute_call '^(f|fdata)?sync'
    done
}

@test "a failed sync before the rename leaves the old content" {
    make_file f
    run inject fsync:error=EIO:when=1 safewrite --json f <<<new
    assert_error io_error error.errno=EIO durable=false
    run inject fsync:error=EDQUOT:when=1 safewrite --json f <<<new
    assert_error no_space error.errno=EDQUOT
    assert_content f old
}

@test "a failed sync of the directory after the rename is sync_failed" {
    for action in created replaced; do
        run inject fsync:error=EIO -P "$WORK" safewrite --json f <<<"$action"
        assert_error sync_failed error.errno=EIO durable=false "action=$action"
        assert_content f "$action"
    done
}

@test "in place, a failed sync of the directory is sync_failed only after the commit" {
    make_file f
    run inject fsync:error=EIO:when=2 -P "$WORK" safewrite --json --strategy=inplace f <<<new
    assert_error sync_failed
    assert_content f new
}

@test "a directory that cannot be synced at all is only a warning" {
    for strategy in auto atomic inplace; do
        run inject fsync:error=EINVAL -P "$WORK" \
            safewrite --json --strategy="$strategy" f <<<"$strategy"
        assert_warning no_directory_sync
        assert_content f "$strategy"
    done
}

@test "a flush in the background that fails is heeded, and one that cannot start is not missed" {
    make_versions 34000000 34000001
    local fail_flush=(inject fdatasync:error=EIO -f safewrite --json)
    run "${fail_flush[@]}" f < <(cat "$NEW")
    assert_error io_error error.errno=EIO
    run "${fail_flush[@]}" --input-sha256="$(sha256_of <"$NEW")" f <"$NEW"
    assert_error io_error error.errno=EIO
    run "${fail_flush[@]}" --strategy=inplace f <"$NEW"
    assert_error io_error error.errno=EIO
    cmp f "$OLD"

    run inject clone,clone3:error=EAGAIN safewrite --json f < <(cat "$NEW")
    assert_ok durable=true
    cmp f "$NEW"
    traced -f safewrite --no-sync f < <(cat "$OLD")
    refute_call 'sync(_file_range)?\('
}
