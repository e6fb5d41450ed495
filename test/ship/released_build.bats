#!/usr/bin/env bats
# Today's binary against a build of the released commit, which is taken from the git history.
# bats file_tags=release-only,all-only

load interface

RELEASED_COMMIT=b8fec2bda2d3a545008fd8cd54809d2af138882e

# A source archive may lie inside some other clone, whose history does not count. git also fails
# in a shallow clone, and in one that another user owns.
has_history() {
    [[ -e $PROJECT/.git ]] && git -C "$PROJECT" cat-file -e "$RELEASED_COMMIT^{commit}" 2>/dev/null
}

# build_release COMMIT: prints the path of its program. It builds sooner without optimisation.
build_release() {
    local source=$BATS_FILE_TMPDIR/$1
    git -C "$PROJECT" archive --prefix="$1/" "$1" | tar -x -C "$BATS_FILE_TMPDIR" &&
        cmake -S "$source" -B "$source/build" -DCMAKE_BUILD_TYPE=Debug >&2 &&
        cmake --build "$source/build" --parallel 2 >&2 &&
        echo "$source/build/safewrite"
}

setup_file() {
    export RELEASED=
    has_history || return 0
    RELEASED=$(build_release "$RELEASED_COMMIT")
}

setup() {
    common_setup
    [[ $RELEASED || ! -e $PROJECT/.git/shallow ]] || skip "needs the history, which a shallow clone lacks"
    [[ $RELEASED ]] || skip "needs a git clone that this user owns"
}

# assert_recovered FILE: checkperm sees the interrupted write, and a recovery leaves nothing of it.
assert_recovered() {
    run safewrite checkperm --need=save "$1"
    assert_fields checks.0.code=needs_recovery
    run safewrite --json --recover "$1"
    assert_warning recovered action=recovered
    assert_no_litter
}

@test "the kept outcomes are those of the release" {
    require_root
    "$BATS_TEST_DIRNAME/released.py" record "$RELEASED" >outcomes.jsonl
    diff "$BATS_TEST_DIRNAME/released/outcomes.jsonl" outcomes.jsonl
}

@test "an overwrite that the release leaves half done is taken back" {
    make_versions
    kill_at ftruncate -P f "$RELEASED" --strategy=inplace f <"$NEW"
    assert_mixed
    assert_recovered f
    cmp f "$OLD"
}

@test "an append that the release leaves half done is taken back" {
    make_versions 20000 3000000
    kill_at write:when=2 -P f "$RELEASED" --append f < <(cat "$NEW")
    run -1 cmp -s f "$OLD"
    assert_recovered f
    cmp f "$OLD"
}

@test "a set that the release leaves half done is taken back, from any member" {
    echo new >"$SCRATCH/new"
    for member in replaced linked created; do
        make_file replaced
        make_file linked
        ln -f linked link
        kill_at renameat2 -P created "$RELEASED" --from="$SCRATCH/new" replaced \
            --and --from="$SCRATCH/new" linked --and --from="$SCRATCH/new" created
        assert_equal "$(cat replaced link | xargs)" 'new new'
        assert_recovered "$member"
        assert_equal "$(cat replaced link | xargs)" 'old old'
        assert_entries replaced linked link
    done
}

# assert_all_recovered PROGRAM SCENARIO...
assert_all_recovered() {
    run "$BATS_TEST_DIRNAME/../recover/travel.py" "$WORK" "$TMPDIR" --writer "$1" \
        --journeys nothing --scenarios "${@:2}"
    assert_success
    echo "# ${lines[-1]}" >&3
}

@test "what the release leaves at any kill point is recovered" {
    assert_all_recovered "$RELEASED" inplace append large backup set rejected
}

@test "so is what the first commit of each format version leaves" {
    assert_all_recovered "$(build_release e3927c4)" inplace append
    assert_all_recovered "$(build_release 74014f7)" large
    assert_all_recovered "$(build_release 7f2efff)" backup set rejected
}
