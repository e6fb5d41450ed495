#!/usr/bin/env bats
# checkperm against real attempts on random trees: see differential.py.
# bats file_tags=release-only

load checks

@test "verdicts, errnos, predicted writes and fixes agree with real attempts" {
    require_root
    run env PYTHONDONTWRITEBYTECODE=1 "$BATS_TEST_DIRNAME/differential.py"
    assert_success
    echo "# ${lines[-1]}" >&3
    local rule
    for rule in mode_{owner,group,other} acl_{user,group,mask} {readonly,noexec,nodev}_mount \
        sticky mountpoint immutable append_only protected_{symlink,regular} wrong_type; do
        assert_line --regexp "^rules met:.* $rule"
    done
}
