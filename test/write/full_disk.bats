#!/usr/bin/env bats
# Disks that are really full, and limits that are really hit.
# filesystems: ext4 tmpfs xfs btrfs

load ../lib/common

# A small file system, full but for FREE bytes, that holds f. The state directory is elsewhere.
nearly_fill() {
    local -A sizes=([ext4]=16M [tmpfs]=16M [xfs]=300M [btrfs]=128M)
    enter_filesystem "$TEST_FILESYSTEM" "${sizes[$TEST_FILESYSTEM]}"
    make_versions "$2" "$3"
    head -c "$1" /dev/zero >spare
    fill_filesystem
    rm spare
    sync -f .
}

assert_no_space() {
    assert_error no_space
    cmp f "$OLD"
    assert_no_litter
}

@test "content that does not fit is no_space under every strategy" {
    nearly_fill 1000000 100000 9000000
    for option in --strategy={auto,atomic,inplace} --append; do
        run safewrite --json "$option" f < <(cat "$NEW")
        assert_no_space
    done
    run safewrite --parents a/missing < <(cat "$NEW")
    assert_message 1 'space'
    assert_entries f filler
}

@test "content that fits in staging but not in the target as well is no_space" {
    nearly_fill 0 100000 9000000
    touch "$SANDBOX/work/f"
    bind_mount f "$SANDBOX/work/f"
    cd "$SANDBOX/work"
    for option in --strategy=inplace --append; do
        run safewrite --json "$option" f <"$NEW"
        assert_no_space
    done
}

@test "an overwrite that needs no more room ends wholly old or wholly new" {
    nearly_fill 0 4000000 4000000
    touch "$SANDBOX/work/f"
    bind_mount f "$SANDBOX/work/f"
    cd "$SANDBOX/work"
    run safewrite --json f <"$NEW"
    # These two need free space to promise anything, even about blocks that the file has.
    if [[ $TEST_FILESYSTEM =~ btrfs|xfs && $status != 0 ]]; then
        assert_no_space
    else
        assert_ok
        cmp f "$NEW"
    fi
}

@test "an undo copy with no room beside the target goes to the state directory" {
    nearly_fill 2000000 6000000 100000
    run safewrite --json --strategy=inplace f <"$NEW"
    assert_ok
    cmp f "$NEW"
}

@test "in place, at every degree of fullness, the exit status tells the content" {
    nearly_fill 8000000 1500000 2500000
    for _ in {1..8}; do
        run safewrite --json --strategy=inplace f < <(cat "$NEW")
        if ((status == 0)); then
            cmp f "$NEW"
            cat "$OLD" >f
        else
            assert_no_space
        fi
        head -c 900000 /dev/zero >>ballast || true
        sync -f .
    done
    assert_no_space
}

@test "a backup that does not fit stops the write" {
    nearly_fill 0 100 100
    cd "$SANDBOX/work" && make_versions 9000000 100
    run safewrite --json --backup-file="$WORK/saved" f <"$NEW"
    assert_failure 1
    assert_fields error.errno=ENOSPC
    cmp f "$OLD"
    assert_not_exists "$WORK/saved"
}

@test "the file size limit is no_space, not a death by SIGXFSZ" {
    make_versions 10000 300000
    for option in --strategy={atomic,inplace} --append; do
        run prlimit --fsize=100000 safewrite --json "$option" f <"$NEW"
        assert_no_space
        assert_fields error.errno=EFBIG
    done
}

@test "an append that crosses the file size limit is taken back" {
    make_versions 90000 20000
    run prlimit --fsize=100000 safewrite --json --append f <"$NEW"
    assert_no_space
}
