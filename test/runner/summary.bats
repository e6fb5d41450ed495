#!/usr/bin/env bats
# The closing lines of scripts/test account for every test, whatever became of it.
# bats file_tags=release-only

load ../lib/common

LIBRARY=$BATS_TEST_DIRNAME/../lib

# entry NAME SCRIPT [PROPERTIES]
entry() {
    echo "add_test($1 sh -c [[$2]])
        set_tests_properties($1 PROPERTIES SKIP_RETURN_CODE 77 ${3:-})" >>CTestTestfile.cmake
}

summarize() {
    run ctest --output-junit results.xml
    run "$LIBRARY/summarize.py" "$@" results.xml
}

@test "skipped tests are counted by their reason" {
    entry some 'echo "ok 1 a in 5ms"; echo "ok 2 b in 5ms # skip needs root"; echo "# ok - note"'
    entry none 'echo "ok - c # skip needs root"; echo "ok - d # skip needs more"; exit 77'
    entry silent true
    summarize
    assert_success
    assert_output "
2 passed, 0 failed, 3 skipped
     2 skipped: needs root
     1 skipped: needs more"
}

@test "other lines that begin with ok are not counted as tests" {
    entry report 'echo "ok    one"; echo "ok    two"'
    summarize
    assert_success
    assert_line '1 passed, 0 failed, 0 skipped'
}

@test "an entry that fails, hangs, skips without a reason or lacks its build counts as failed" {
    entry tests 'echo "ok 1 a"; echo "not ok 2 b"; echo "not ok 3 c"; exit 1'
    entry late 'echo "ok 1 a"; exit 1'
    entry hangs 'exec sleep 600' 'TIMEOUT 0.1'
    entry unexplained 'exit 77'
    entry build false 'FIXTURES_SETUP build'
    entry built true 'FIXTURES_REQUIRED build'
    summarize
    assert_failure 1
    assert_line '2 passed, 7 failed, 0 skipped'
}

@test "in CI a skip is a failure, unless a shallow clone is its cause" {
    entry shallow 'echo "ok 1 a # skip needs the history, which a shallow clone lacks"'
    summarize --strict
    assert_success
    entry unprivileged 'echo "ok 1 a # skip needs root"'
    summarize --strict
    assert_failure 1
    assert_line 'In CI, no test may be skipped.'
}

@test "without --all, a test or a file with the tag all-only is reported as skipped" {
    printf '%s\n' '@test "a" {' true '}' '# bats test_tags=all-only' '@test "b" {' false '}' \
        '@test "c" {' true '}' >some.bats
    printf '%s\n' '# bats file_tags=release-only,all-only' '@test "d" {' false '}' >none.bats
    # bats has put its own folder first on the PATH, and its variables in the environment.
    everyday=(env -i PATH="${PATH#*:}" TEST_EVERYDAY=true "$LIBRARY/run-bats" "$TEST_BUILD_DIR")

    run -0 "${everyday[@]}" some.bats
    assert_line 'ok - b # skip needs scripts/test --all'
    assert_line 1..2
    run -77 "${everyday[@]}" none.bats
    assert_output 'ok - d # skip needs scripts/test --all'
}
