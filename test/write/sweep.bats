#!/usr/bin/env bats
# Every system call of a write fails in turn, or is the last: see sweep.py.
# bats file_tags=release-only,all-only

load ../lib/common

@test "the content is old or new as the exit status says, whichever call fails" {
    require_root
    run "$BATS_TEST_DIRNAME/sweep.py" "$(command -v safewrite)"
    assert_success
    echo "# ${lines[-1]}" >&3
}
