# What every test file loads, with `load ../lib/common`. Run the files through run-bats or CTest.
#
# A test starts in an empty directory, $WORK, with `safewrite` and the tools on its PATH. The
# state directory, $HOME and $TMPDIR lie beside it in $SANDBOX; $SCRATCH is for the test's own
# notes. A test fails if a sanitizer reported anything, if safewrite left a file behind, or if a
# fault that `inject` or `refuse` set up never fired.
# A file that defines its own setup or teardown calls common_setup or common_teardown from it.

: "${TEST_FOLDER:?run this file through test/lib/run-bats}"

bats_require_minimum_version 1.8.0

# Not bats_load_library: those loaders start a process for each of their files, for every test, and
# that takes longer than most tests do.
load_libraries() {
    local directories directory file
    IFS=: read -ra directories <<<"$BATS_LIB_PATH"
    for directory in "${directories[@]}"; do
        for file in "$directory"/bats-{support,assert,file}/src/*.bash; do
            [[ ! -e $file ]] || load "$file"
        done
    done
}
load_libraries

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
    export UNFIRED_FAULTS=$SCRATCH/unfired
    unset XDG_STATE_HOME NO_COLOR

    # A report goes to a file, so that it is seen even where a failure was expected.
    export ASAN_OPTIONS=log_path=$SCRATCH/sanitizer:exitcode=99
    export UBSAN_OPTIONS=$ASAN_OPTIONS:print_stacktrace=1

    mkdir "$SANDBOX" "$WORK"
    mkdir -m 1777 "$SCRATCH" "$HOME" "$TMPDIR" "$SAFEWRITE_STATE_DIR" "$UNFIRED_FAULTS"
    cd "$WORK" || return
}

common_teardown() {
    local verdict=0 report
    stop_background_jobs
    cd / || return
    for report in "$SCRATCH"/sanitizer.* "$UNFIRED_FAULTS"/*; do
        [[ -e $report ]] || continue
        cat "$report"
        verdict=1
    done
    [[ ${litter_expected:-} ]] || assert_no_litter || verdict=1
    unmount_below "$SANDBOX"
    rm -rf "$SANDBOX" "$SCRATCH" 2>/dev/null || true
    [[ $TEST_PRIVILEGED == false ]] || rm -rf /dev/shm/safewrite-*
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
