#!/usr/bin/env bats
# Today's binary against the release. Where the history has the released commit, that is built and
# run. Elsewhere, as in a source archive, what it once printed and left behind stands in for it.
# bats file_tags=release-only

load interface
load ../undo/samples

RELEASED_COMMIT=e7f77eb
KEPT=$BATS_TEST_DIRNAME/released

setup_file() {
    export RELEASED=
    git -C "$PROJECT" cat-file -e "$RELEASED_COMMIT^{commit}" 2>/dev/null || {
        echo "# the history lacks $RELEASED_COMMIT: using the kept samples" >&3
        return 0
    }
    local source=$BATS_FILE_TMPDIR/source
    mkdir "$source"
    git -C "$PROJECT" archive "$RELEASED_COMMIT" | tar -x -C "$source"
    # It builds sooner without optimisation.
    cmake -S "$source" -B "$source/build" -DCMAKE_BUILD_TYPE=Debug
    cmake --build "$source/build" --parallel 2
    RELEASED=$source/build/safewrite
}

@test "every flag, exit status and JSON key of the release still means what it meant" {
    require_root
    if [[ $RELEASED ]]; then
        "$BATS_TEST_DIRNAME/released.py" record "$RELEASED" | diff "$KEPT/outcomes.jsonl" -
    fi
    run "$BATS_TEST_DIRNAME/released.py" compare "$(command -v safewrite)"
    assert_success
    echo "# $output" >&3
}

@test "the kept commands use every flag of the release, and meet every exit status" {
    for flag in $(jq -r '.options // {} | keys[]' "$KEPT/outcomes.jsonl"); do
        jq -r .command "$KEPT/outcomes.jsonl" | grep -qE -- " $flag( |=|\$)" || fail "unused: $flag"
    done
    assert_equal "$(jq .status "$KEPT/outcomes.jsonl" | sort -nu | xargs)" '0 1 2 3 4 5 6 143'
}

# interrupt_release overwrite|append: leaves f a mix, with the undo copy that the release makes.
interrupt_release() {
    if [[ $RELEASED ]]; then
        interrupt "$RELEASED" "$1"
    elif [[ $1 == overwrite ]]; then
        adopt v1-overwrite
        dd if="$NEW" of=f bs=512 count=3 conv=notrunc status=none
    else
        adopt v1-append
        head -c 1234 "$NEW" >>f
    fi
    run ! cmp -s f "$OLD"
}

# interrupt PROGRAM overwrite|append
interrupt() {
    if [[ $2 == overwrite ]]; then
        make_versions
        kill_at ftruncate -P f "$1" --strategy=inplace f <"$NEW"
    else
        make_versions 20000 3000000
        kill_at write:when=2 -P f "$1" --append f < <(cat "$NEW")
    fi
}

@test "an undo copy that the release leaves is seen by checkperm, and replayed" {
    for kind in overwrite append; do
        interrupt_release "$kind"
        run safewrite checkperm --need=save f
        assert_fields checks.0.code=needs_recovery
        run safewrite --json --recover f
        assert_warning recovered action=recovered
        cmp f "$OLD"
        assert_no_litter
    done
}

@test "an undo copy that the release leaves does not undo a later edit" {
    for kind in overwrite append; do
        interrupt_release "$kind"
        echo edited >>f && cp f edited
        run safewrite --json --recover f
        assert_error needs_recovery
        cmp f edited
        safewrite --recover=force f
        cmp f "$OLD"
    done
}

@test "an undo copy that is left today is one that the release can replay" {
    for kind in overwrite append; do
        interrupt safewrite "$kind"
        cmp -n 24 ".safewrite-undo-$(stat -c %i f)" "$UNDO_SAMPLES/v1-$kind"
        run "${RELEASED:-safewrite}" --json --recover f
        assert_warning recovered action=recovered
        cmp f "$OLD"
    done
}
