#!/usr/bin/env bats
# checkperm against real attempts on random trees: see the three programs that this runs.
# bats file_tags=release-only,all-only

load checks

@test "verdicts, errnos, predicted writes and fixes agree with real attempts" {
    require_root
    run env PYTHONDONTWRITEBYTECODE=1 "$BATS_TEST_DIRNAME/differential.py"
    assert_success
    echo "# ${lines[-1]}" >&3
    local rule
    for rule in mode_{owner,group,other} acl_{user,group,mask} {readonly,noexec,nodev}_mount \
        sticky mountpoint immutable append_only protected_{symlink,regular} wrong_type not_owner; do
        assert_line --regexp "^rules met:.* $rule"
    done
}

# For a longer run, set VIEWPOINT_QUESTIONS.
@test "a chroot, a process, an idmapped mount and every other user agree with their verdicts" {
    require_root
    run env PYTHONDONTWRITEBYTECODE=1 "$BATS_TEST_DIRNAME/viewpoints.py" \
        --questions="${VIEWPOINT_QUESTIONS:-135000}"
    assert_success
    echo "# ${lines[-1]}" >&3
    local word
    for word in interpreter unmapped_id EOVERFLOW ENOEXEC ELIBBAD ECONNREFUSED \
        ok:{run,connect,mkdir,chmod}; do
        assert_line --regexp "^met:.* $word"
    done
}

# For a longer run, set MENDING_TRIALS.
@test "the script of --format=sh makes the same check pass, but for what it calls unmet" {
    require_root
    run env PYTHONDONTWRITEBYTECODE=1 "$BATS_TEST_DIRNAME/mending.py" --trials="${MENDING_TRIALS:-300}"
    assert_success
    echo "# ${lines[-1]}" >&3
}
