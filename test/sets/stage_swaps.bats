#!/usr/bin/env bats
# Whoever can write a member's directory moves a private file of the same size to its stage's name.

load ../lib/common

STAGE_OF_A=.safewrite-ca978112ca1bbdca-new~

make_files() {
    echo first >a
    echo second >b
    (umask 077 && echo SECRET >key)
}

assert_nothing_published() {
    assert_failure && assert_content a first && assert_content b second &&
        assert_content "$STAGE_OF_A" SECRET && assert_stat "$STAGE_OF_A" %a 600 && rm "$STAGE_OF_A"
}

swap_while_filtering() {
    make_files
    run safewrite "$@" --filter a b -- sh -c \
        'if [ "$(cat)" = second ]; then rm "$0" && mv key "$0"; fi; echo public' "$STAGE_OF_A"
}

swap_while_syncing() {
    make_files
    pause_after fsync safewrite --filter a b -- echo public
    rm "$STAGE_OF_A" && mv key "$STAGE_OF_A" && resume
}

@test "a private file that takes the name of a stage is not published" {
    swap_while_filtering --strategy=atomic
    assert_nothing_published
    swap_while_filtering --strategy=inplace
    assert_nothing_published
    swap_while_syncing
    assert_nothing_published
}

@test "a stage stays open where inode numbers do not last, so no other file passes for it" {
    enter_filesystem bindfs
    swap_while_filtering --strategy=atomic
    assert_nothing_published
    swap_while_syncing
    assert_nothing_published
    swap_while_filtering --strategy=inplace
    assert_success
    assert_content a public
}
