#!/usr/bin/env bats
# The file that --validate and --verify get as $1.

load ../lib/common

# assert_validator_sees ARG...: the copy has the mode and owner that f then gets.
assert_validator_sees() {
    safewrite --validate='stat -c "%a %u:%g" "$1" >"$SCRATCH/seen"' "$@" f <<<new
    assert_content "$SCRATCH/seen" "$(stat -c '%a %u:%g' f)"
}

# assert_hidden_from_bob COMMAND...: COMMAND is a write whose content the validator rejects.
assert_hidden_from_bob() {
    rm -f "$SCRATCH"/{at-gate,gate-open,copy}
    start writer "$@" --json --validate="realpath \"\$1\" >\"\$SCRATCH/copy\"; $GATE; false" <<<secret
    await_gate
    assert_content "$(cat "$SCRATCH/copy")" secret
    assert_unreadable "$(cat "$SCRATCH/copy")" as_bob
    run as_bob grep -rls secret "$SANDBOX"
    assert_output ''
    open_gate
    finish writer
    assert_error validation_failed
    assert_no_litter
}

@test "the validator's copy has the mode that the file will have" {
    with_umask 027 assert_validator_sees
    assert_stat f %a 640
    assert_validator_sees
    for mode in 755 400 u+w,g+r; do
        assert_validator_sees --force --mode="$mode"
    done
}

@test "the validator's copy has the owner that the file will have" {
    require_root
    assert_validator_sees --owner="$ALICE:$TEAM" --mode=640
    assert_validator_sees
    assert_validator_sees --strategy=inplace --owner="$BOB"
    assert_validator_sees --append --owner=:0
}

@test "a validator can run a new program by its copy" {
    run safewrite --json --mode=755 --validate='"$1"' f <"$(type -P true)"
    assert_ok
}

@test "a teammate's write is validated, though the copy cannot have the file's owner" {
    make_team_file
    run as_bob_in_team safewrite --json --validate='test "$(stat -c %a "$1")" = 664' f <<<new
    assert_ok strategy=inplace
}

@test "rejected content is hidden from one whom only --mode or --owner would let in" {
    require_root
    make_file f 600
    assert_hidden_from_bob safewrite --mode=644 f
    assert_hidden_from_bob safewrite --owner="$BOB" f
    make_file f 640
    assert_hidden_from_bob safewrite --owner=":$BOB" f
}

@test "rejected content is hidden from one whom the file's ACL shuts out" {
    require_root
    make_file f 644
    setfacl -m "u:$BOB:-" f
    assert_hidden_from_bob safewrite f
}

@test "rejected content is hidden from one whom only the default ACL would let in" {
    require_root
    make_file f 640
    setfacl -d -m "u:$BOB:rwx" .
    assert_hidden_from_bob safewrite f
    assert_hidden_from_bob safewrite --mode=644 f
}

@test "rejected content is hidden from one who cannot reach the file, wherever the copy lies" {
    require_root
    make_directory closed 750 "0:$ALICE"
    make_file closed/f 644 "$ALICE:$ALICE"
    assert_hidden_from_bob as_alice safewrite closed/f
}

@test "rejected content is not offered to others as a setuid program" {
    require_root
    make_file f 4755
    start writer safewrite --validate="$GATE; false" f <<<new
    await_gate
    assert_equal "$(as_bob find "$SANDBOX" -type f -perm /6000 -executable 2>/dev/null)" "$WORK/f"
    open_gate
    finish writer
    assert_failure 4
}

@test "a copy that needs hiding keeps its name, and goes with all that was left beside it" {
    make_file f.conf 600
    safewrite --mode=644 --validate='test "${1##*/}" = f.conf && touch "$1.cache"' f.conf <<<new
    assert_entries f.conf
}

@test "a killed validator's copy that needed hiding goes with the next run" {
    make_file f 600
    run safewrite --mode=644 --validate='kill -KILL $PPID' f <<<new
    assert_failure 137
    assert_litter
    safewrite f <<<newer
    assert_entries f
}

@test "a verifier that runs its operand runs the new file, not a program of that name" {
    safewrite --mode=755 --verify='"$1" --version >ran' jq <<<$'#!/bin/sh\necho ours'
    assert_content ran ours
}

@test "the verifier's operand is never a bare name, and never looks like an option" {
    mkdir d ./-d +d
    for case in f:./f -f:./-f +f:./+f -d/f:./-d/f +d/f:./+d/f d/f:d/f ./f:./f "$WORK/f:$WORK/f"; do
        safewrite --verify='printf "%s\n" "$1" >"$SCRATCH/operand"' -- "${case%:*}" <<<new
        assert_content "$SCRATCH/operand" "${case#*:}"
    done
}
