# What every test file loads, with `load ../lib/common`. Run the files through run-bats or CTest.
#
# A test starts in an empty directory, $WORK, with `safewrite` and the tools on its PATH. The
# state directory, $HOME and $TMPDIR lie beside it in $SANDBOX; $SCRATCH is for the test's own
# notes. A test fails if a sanitizer reported anything, or if safewrite left a file behind.
# A file that defines its own setup or teardown calls common_setup or common_teardown from it.

: "${TEST_FOLDER:?run this file through test/lib/run-bats}"

bats_require_minimum_version 1.8.0
bats_load_library bats-support
bats_load_library bats-assert
bats_load_library bats-file

load "${BASH_SOURCE[0]%/*}/files"
load "${BASH_SOURCE[0]%/*}/filesystems"
load "${BASH_SOURCE[0]%/*}/processes"
load "${BASH_SOURCE[0]%/*}/results"
load "${BASH_SOURCE[0]%/*}/tracing"
load "${BASH_SOURCE[0]%/*}/users"
load "${BASH_SOURCE[0]%/*}/writes"

common_setup() {
    export SANDBOX=$TEST_FOLDER/files/$BATS_SUITE_TEST_NUMBER
    export SCRATCH=$TEST_FOLDER/scratch-$BATS_SUITE_TEST_NUMBER
    export WORK=$SANDBOX/work HOME=$SANDBOX/home TMPDIR=$SANDBOX/tmp
    export SAFEWRITE_STATE_DIR=$SANDBOX/state
    unset XDG_STATE_HOME NO_COLOR

    # A report goes to a file, so that it is seen even where a failure was expected.
    export ASAN_OPTIONS=log_path=$SCRATCH/sanitizer:exitcode=99
    export UBSAN_OPTIONS=$ASAN_OPTIONS:print_stacktrace=1

    mkdir "$SANDBOX" "$WORK"
    mkdir -m 1777 "$SCRATCH" "$HOME" "$TMPDIR" "$SAFEWRITE_STATE_DIR"
    cd "$WORK" || return
}

common_teardown() {
    local verdict=0
    stop_background_jobs
    cd / || return
    if compgen -G "$SCRATCH/sanitizer.*" >/dev/null; then
        cat "$SCRATCH"/sanitizer.*
        verdict=1
    fi
    [[ ${litter_expected:-} ]] || assert_no_litter || verdict=1
    unmount_below "$SANDBOX"
    rm -rf "$SANDBOX" "$SCRATCH" 2>/dev/null || true
    return "$verdict"
}

setup() {
    common_setup
}

teardown() {
    common_teardown
}

# For a test that ends with an undo copy or the like in place.
expect_litter() {
    litter_expected=true
}
