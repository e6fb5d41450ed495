#!/usr/bin/env bats
# The undo copy of a large file holds only the blocks that change.
# samples/v2-overwrite.gz was written for the two versions that make_sparse_versions makes, and must
# never change.

load ../lib/common
load samples

MIB=$((1024 * 1024))

# put_at FILE OFFSET: overwrites the file there with stdin.
put_at() {
    dd of="$1" bs=64K seek="$2" oflag=seek_bytes conv=notrunc status=none
}

# Two versions of 17 MiB that differ in three stretches: the first block, two blocks on either side
# of a window's end, and the end, where the new one has NEW_SIZE bytes.
change_in_three_places() {
    cp "$OLD" "$NEW"
    put_at "$NEW" 100 <<<first
    pattern second 5000 | put_at "$NEW" $((MIB - 2500))
    truncate -s "$1" "$NEW"
    put_at "$NEW" $(($1 - 6)) <<<third
    cp "$OLD" f
    COPY=$UNDO_OF_F
}

make_large_versions() {
    OLD=$SCRATCH/old NEW=$SCRATCH/new
    yes 'an old line whose length does not divide a block' | head -c $((17 * MIB + 700)) >"$OLD"
    change_in_three_places "${1:-$((17 * MIB + 700))}"
}

make_sparse_versions() {
    OLD=$SCRATCH/old NEW=$SCRATCH/new
    pattern old 9000 >"$OLD"
    truncate -s $((17 * MIB + 700)) "$OLD"
    change_in_three_places $((17 * MIB + 9000))
}

# Leaves f with only its first stretch new.
interrupt_large_write() {
    kill_at pwrite64:when=2 -P f safewrite --strategy=inplace f <"$NEW"
    run -1 cmp -s f "$OLD"
    run -1 cmp -s f "$NEW"
}

kind_of_copy() {
    od -An -tu4 -j "${KIND[0]}" -N "${KIND[1]}" "$COPY" | tr -d ' '
}

@test "only the blocks that change are written, whether the file keeps its size, shrinks or grows" {
    for size in $((17 * MIB + 700)) $((16 * MIB + 1)) $((17 * MIB + 9000)); do
        make_large_versions "$size"
        traced -P f safewrite --strategy=inplace f <"$NEW"
        cmp f "$NEW"
        written=$(awk '/^(pwrite64|copy_file_range)/ { sum += $NF } END { print sum }' "$SCRATCH/trace")
        assert [ "$written" -gt 12288 -a "$written" -le 24576 ]
        assert_entries f
    done
}

@test "a killed write leaves a small, partial copy, which restores the old content" {
    for size in $((17 * MIB + 700)) $((16 * MIB + 1)) $((18 * MIB)); do
        make_large_versions "$size"
        interrupt_large_write
        assert_equal "$(kind_of_copy)" 3
        assert [ "$(du -k "$COPY" | cut -f1)" -lt 2048 ]
        run safewrite --json --recover f
        assert_warning recovered
        cmp f "$OLD"
    done
}

@test "a write that is killed after its last block stays" {
    make_large_versions
    kill_at unlinkat safewrite --strategy=inplace f <"$NEW"
    safewrite --quiet --recover f
    cmp f "$NEW"
}

@test "a write that fails after the file was cut brings every block back" {
    make_large_versions $((16 * MIB + 1))
    run inject fsync:error=EIO:when=2 -P f safewrite --json --strategy=inplace f <"$NEW"
    assert_error inplace_write_failed
    cmp f "$OLD"
}

@test "a file whose every block changes is written, and restored" {
    make_large_versions
    tr '[:lower:]' '[:upper:]' <"$OLD" >"$NEW"
    kill_at copy_file_range:when=2 -P f safewrite --strategy=inplace f <"$NEW"
    run -1 cmp -s f "$OLD"
    safewrite --quiet --recover f
    cmp f "$OLD"
    safewrite --strategy=inplace f <"$NEW"
    cmp f "$NEW"
}

@test "force undoes a later edit of a saved block, and refuses one of a block that was left out" {
    make_large_versions
    interrupt_large_write
    put_at f 2000 <<<edit
    run safewrite --recover f
    assert_message 6 'edited since'
    safewrite --quiet --recover=force f
    cmp f "$OLD"

    interrupt_large_write
    put_at f $((5 * MIB)) <<<edit
    cp f "$SCRATCH/edited"
    run safewrite --recover=force f
    assert_message 6 'in blocks that its undo copy leaves out'
    cmp f "$SCRATCH/edited"
    run safewrite --json --strategy=inplace f <"$NEW"
    assert_warning undo_dropped
    cmp f "$NEW"
}

@test "a partial copy whose list of blocks, or a saved block, is damaged is never replayed" {
    for offset in 121 $((320 * 1024 + 50)); do
        make_large_versions
        interrupt_large_write
        put_at "$COPY" "$offset" <<<x
        run safewrite --recover=force f
        assert_message 6 damaged
        safewrite --quiet --recover=discard f
    done
}

@test "a block that another program changes after the comparison is written all the same" {
    make_large_versions
    pause_after renameat2 safewrite --json --strategy=inplace f <"$NEW"
    put_at f $((5 * MIB)) <<<theirs
    resume
    assert_ok
    cmp f "$NEW"
}

@test "a failed write is not rolled back over another program's edit of a block that was left out" {
    make_large_versions
    pause_after pwrite64 -P f -e inject=fsync:error=EIO:when=2 safewrite --strategy=inplace f <"$NEW"
    put_at f $((5 * MIB)) <<<theirs
    resume
    assert_message 6 'changed blocks that the undo copy leaves out'
    assert_equal "$(grep -c theirs f)" 1
    assert_file_exists "$COPY"
    safewrite --quiet --recover=discard f
}

@test "under --verify the copy is whole, so the rollback undoes what the script has changed" {
    make_large_versions
    run safewrite --json --strategy=inplace --verify='truncate -s 5M f; false' f <"$NEW"
    assert_error verification_failed
    cmp f "$OLD"
}

@test "the sample of version 2 restores an interrupted overwrite" {
    make_sparse_versions
    gzip -dc "$UNDO_SAMPLES/v2-overwrite.gz" >"$SCRATCH/sample"
    bind_sample "$SCRATCH/sample"
    put_at f 100 <<<first
    run safewrite --json --recover f
    assert_warning recovered
    cmp f "$OLD"
}
