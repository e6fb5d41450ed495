# What the tests of the editing options share. Bytes are given as printf's %b takes them.

# assert_refusal STATUS CODE [KEY=VALUE]...
assert_refusal() {
    assert_fields status=error "error.code=$2" "${@:3}" && assert_failure "$1"
}

# assert_bytes PATH BYTES
assert_bytes() {
    printf %b "$2" | cmp -s -- - "$1" ||
        fail "$1 should hold [$2] but holds [$(head -c 200 -- "$1" | cat -A)]"
}

# edit OLD INPUT OPTION...: runs a write of INPUT on a file f that holds OLD.
edit() {
    printf %b "$1" >f
    printf %b "$2" >"$SCRATCH/input"
    run put "${@:3}" f <"$SCRATCH/input"
}

# assert_edit OLD INPUT NEW OPTION...: the edit gives NEW, and a second run changes nothing.
assert_edit() {
    local action=replaced
    [[ $1 != "$3" ]] || action=unchanged
    edit "$1" "$2" "${@:4}"
    assert_ok "action=$action" && assert_bytes f "$3" || return
    run safewrite --exit-code "${@:4}" f <"$SCRATCH/input"
    assert_silent_success && assert_bytes f "$3"
}

# refute_edit OLD INPUT STATUS CODE OPTION...: the edit is refused, and the file stays.
refute_edit() {
    edit "$1" "$2" "${@:5}"
    assert_refusal "$3" "$4" && assert_bytes f "$1"
}

# assert_reason TEXT: the error's message or hint holds TEXT.
assert_reason() {
    assert_json '"\(.error.message) \(.error.hint)" | contains($text)' --arg text "$1"
}

# assert_each FILTER VALUE...: what FILTER gives for each line of a set's JSON.
# shellcheck disable=SC2154  # bats sets $output.
assert_each() {
    assert_equal "$(jq -r "$1" <<<"$output")" "$(printf '%s\n' "${@:2}")"
}
