#!/usr/bin/env bats
# A set closes each stage between its steps, and whoever can write the directory swaps one meanwhile.

load ../lib/common

# Filters a and b to "public". During the turn of b, a private file takes the name of the stage of a.
swap_stage_during() {
    local stage
    stage=.safewrite-$(printf a | sha256sum | head -c 16)-new
    run "$@" --filter a b -- \
        sh -c 'if [ "$(cat)" = second ]; then mv key "$0"; fi; echo public' "$stage"
    assert_equal "$(cat "$stage")" SECRET && assert_stat "$stage" %a 600 && rm "$stage"
}

assert_not_published() {
    local strategy
    echo first >a
    echo second >b
    for strategy in atomic inplace; do
        (umask 077 && echo SECRET >key)
        swap_stage_during safewrite --strategy="$strategy" || return
        assert_failure && assert_content a first && assert_content b second || return
    done
}

@test "a private file that takes the name of a stage is not published" {
    assert_not_published
}

@test "a private file that takes the name of a stage is not published from FUSE" {
    enter_filesystem bindfs
    assert_not_published
}
