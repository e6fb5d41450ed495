# Assertions on what `run safewrite ...` gave. As `run` merges the two streams, those on JSON also
# show that nothing was written to stderr.
# shellcheck disable=SC2154  # bats sets $output and $lines.

# assert_json FILTER [JQ_OPTION]...: the output is one JSON value, of which FILTER is true.
assert_json() {
    jq -es "${@:2}" "length == 1 and (.[0] | $1)" <<<"$output" >/dev/null ||
        fail "not true: $1"$'\n'"of: $output"
}

# assert_fields KEY=VALUE...: for example, action=created file.mode=0644 checks.0.code=ok error=null
assert_fields() {
    local actual
    actual=$(jq -r '. as $result | $ARGS.positional[] | split("=")[0] as $key |
        "\($key)=\($result | getpath($key | split(".") | map(tonumber? // .)))"' \
        --args "$@" <<<"$output") || fail "not JSON: $output" || return
    [[ $actual == "$(printf '%s\n' "$@")" ]] ||
        fail "expected: $*"$'\n'"actual:   ${actual//$'\n'/ }"$'\n'"in: $output"
}

# assert_ok [KEY=VALUE]...: a write succeeded with no warning.
assert_ok() {
    assert_success && assert_fields status=ok 'warnings=[]' error=null "$@"
}

# assert_warning CODE [KEY=VALUE]...: a write succeeded with this warning alone.
assert_warning() {
    assert_success && assert_fields status=warn "warnings.0.code=$1" warnings.1=null "${@:2}"
}

exit_status_for() {
    case $1 in
    usage) echo 2 ;;
    exists | target_* | lock_timeout | ambiguous | not_text | in_use) echo 3 ;;
    *_input | too_large | too_small | no_change | input_mismatch | command_failed | v*ation_failed) echo 4 ;;
    producer_failed) echo 4 ;;
    sync_failed) echo 5 ;;
    needs_recovery | stream_failed) echo 6 ;;
    *) echo 1 ;;
    esac
}

# assert_error CODE [KEY=VALUE]...: a write failed with this code and the exit status that it has.
assert_error() {
    assert_fields status=error "error.code=$1" "${@:2}" && assert_failure "$(exit_status_for "$1")"
}

# assert_message STATUS REGEX: a run without --json failed with one line, which matches.
assert_message() {
    assert_failure "$1" && assert_output --regexp "^safewrite: .*$2" &&
        assert_equal "${#lines[@]}" 1
}

assert_silent_success() {
    assert_success && assert_output ''
}
