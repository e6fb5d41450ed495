#!/usr/bin/env bats
# A write is killed at every point, and its tree travels before the recovery: see travel.py.
# bats file_tags=release-only,all-only

load ../lib/common

# sweep KIND JOURNEY...
sweep() {
    enter_filesystem "$1"
    mount_filesystem ext4 "$SANDBOX/elsewhere" 64M
    run "$BATS_TEST_DIRNAME/travel.py" "$WORK" "$SANDBOX/elsewhere" --journeys "${@:2}" \
        --scenarios inplace append backup set rejected
    assert_success
    echo "# ${lines[-1]}" >&3
}

@test "a tree recovers where it is, in a copy, after a move and after a tar round trip" {
    sweep ext4 nothing cp mv tar
}

@test "a btrfs snapshot and its original each recover" {
    sweep btrfs snapshot
}

@test "an overlay recovers after a remount" {
    sweep ext4 overlay
}
