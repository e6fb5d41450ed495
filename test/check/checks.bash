# What the checkperm tests load, with `load checks`.
# shellcheck disable=SC2154  # bats sets $output and $lines.

load ../lib/common

check() {
    safewrite checkperm "$@"
}

check_alice() {
    check --user="$ALICE" "$@"
}

# assert_check STATUS CODE [KEY=VALUE]...: the only check has these, and the exit status fits.
assert_check() {
    local fields=("status=$1" "code=$2" "${@:3}")
    assert_fields "${fields[@]/#/checks.0.}" checks.1=null "status=$1" || return
    if [[ $1 == error ]]; then assert_failure 1; else assert_success; fi
}

# assert_denied ERRNO RULE PATH: the only check fails first on this; PATH is relative to $WORK.
assert_denied() {
    assert_check error denied "errno=$1" "blockers.0.rule=$2" \
        "blockers.0.path=$(realpath -s "$WORK/$3")"
}

# assert_each FILTER VALUE...: what FILTER gives for each check, in order.
assert_each() {
    assert_equal "$(jq -r ".checks[] | $1" <<<"$output")" "$(printf '%s\n' "${@:2}")"
}

# assert_paths PATH...: the paths that are listed, in any order.
assert_paths() {
    assert_equal "$(jq -r '.checks[].path' <<<"$output" | sort)" "$(printf '%s\n' "$@" | sort)"
}

# assert_fix COMMAND...: the first check's fix, with $WORK shown as a dot.
assert_fix() {
    local actual
    actual=$(jq -r '.checks[0].fix[] | join(" ")' <<<"$output")
    assert_equal "${actual//"$WORK"/.}" "$(printf '%s\n' "$@")"
}

apply_fix() {
    local commands
    commands=$(jq -er '.checks[0].fix[] | @sh' <<<"$output") && sh -ec "$commands"
}

# assert_repair COMMAND...: the first check's repair, with $WORK shown as a dot.
assert_repair() {
    output=$(jq '.checks[0] |= (.fix = .repair)' <<<"$output") assert_fix "$@"
}

# make_root: the directory `image`, where app is Alice, and bob is Bob and in the group team.
make_root() {
    require_root
    mkdir -p image/etc
    printf '%s:x:%s:%s::/:/bin/sh\n' root 0 0 app "$ALICE" "$ALICE" bob "$BOB" "$BOB" >image/etc/passwd
    printf '%s\n' root:x:0: "app:x:$ALICE:" "bob:x:$BOB:" "team:x:$TEAM:bob" >image/etc/group
}

check_image() {
    check --root=image "$@"
}

make_socket() {
    python3 -c 'import socket, sys; socket.socket(socket.AF_UNIX).bind(sys.argv[1])' "$1"
    chmod "$2" "$1"
}
