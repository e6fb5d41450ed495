#!/usr/bin/env bats
# Random histories of writes, kills and recoveries agree with a model: see histories.py.
# bats file_tags=release-only

load ../lib/common

@test "no history leaves a mix, loses a write or leaves litter" {
    require_root
    run "$BATS_TEST_DIRNAME/histories.py"
    assert_success
    echo "# ${lines[-1]}" >&3
}
