#!/usr/bin/env bats
# scripts/run, on a copy of the sources that has not been built.
# bats file_tags=release-only,all-only

load ../lib/common

setup_file() {
    export CHECKOUT="$BATS_FILE_TMPDIR/a checkout"
    # It builds sooner without optimisation.
    export CMAKE_BUILD_TYPE=Debug
    mkdir "$CHECKOUT"
    tar -C "$BATS_TEST_DIRNAME/../.." --exclude=./build --exclude=./.git -c . |
        tar -C "$CHECKOUT" -x
}

@test "first runs, at once and with descriptors closed, leave stdin and stdout to safewrite" {
    start closed sh -c '"$0" --exec closed -- echo new <&- >&- 2>&-' "$CHECKOUT/scripts/run"
    run --separate-stderr with_umask 077 "$CHECKOUT/scripts/run" --json f <<<hello
    assert_ok action=created file.mode=0600
    assert_content f hello
    finish closed
    assert_success
    assert_content closed new
}

@test "later runs are quiet, and pass the arguments and the exit status through" {
    "$CHECKOUT/scripts/run" --version
    run "$CHECKOUT/scripts/run" 'a b' <<<hello
    assert_silent_success
    run "$CHECKOUT/scripts/run" --no-clobber 'a b' <<<hello
    assert_message 3 'a b'
    run sh -c '"$0" --json --allow-empty f <&-' "$CHECKOUT/scripts/run"
    assert_error input_failed
}

@test "a changed source is rebuilt, and a failed build runs nothing" {
    "$CHECKOUT/scripts/run" --version
    echo '#error broken' >>"$CHECKOUT/src/main.c"
    run "$CHECKOUT/scripts/run" f <<<hello
    sed -i '$d' "$CHECKOUT/src/main.c"
    assert_failure
    assert_output --partial 'the build failed'
    assert_entries
}
