#!/usr/bin/env bats
# What FAT lacks.
# mounts: vfat

load ../lib/common
load mounted

@test "--mode fails, and says that the file system has no modes" {
    make_file f
    for target in f missing; do
        run safewrite --mode=600 "$target" <<<secret
        assert_message 1 'no modes'
    done
    assert_content f old
    assert_entries f
}

@test "an undo copy is not replayed onto a file that got its inode number after a remount" {
    interrupt_write
    cp f twin
    remount
    run safewrite --json --recover twin
    assert_reports 0 action=unchanged
    cmp twin f
    safewrite -q --recover f
    cmp f "$OLD"
}

@test "a write under another spelling of the name recovers the file first" {
    interrupt_write
    remount
    run safewrite --json --filter F -- cat
    assert_reports 0 code=recovered
    cmp f "$OLD"
    # The killed run's staged input is found only under the spelling that it used.
    safewrite f <<<new
}
