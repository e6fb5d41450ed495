#!/usr/bin/env bats
# The system calls of a set's write, and of its recovery, fail in turn or are the last: see
# ../write/sweep_sets.py, which gets the options in $SWEEP_OPTIONS, such as --full.
# bats file_tags=release-only,all-only

load ../lib/common

@test "a set ends all old or all new, whichever call fails and wherever recovery starts" {
    require_root
    mount_filesystem ext4 other 64M
    read -ra options <<<"${SWEEP_OPTIONS:-}"
    run python3 -B "$BATS_TEST_DIRNAME/../write/sweep_sets.py" "${options[@]}" "$WORK" "$WORK/other"
    assert_success
    echo "# ${lines[-1]}" >&3
}
