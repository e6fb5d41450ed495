#!/usr/bin/env bats
# --dry-run predicts what the real run does, and changes nothing.

load ../lib/common

snapshot() {
    find "$SANDBOX" -type d -printf '%p\n' -o -printf '%p %i %s %m %U:%G %T@ %C@\n' | sort
}

# assert_predicted COMMAND...: the command ends in safewrite's arguments.
assert_predicted() {
    local before predicted
    local outcome='[.action, .strategy, .reason, .bytes, .file, .error.code, .warnings[].code]'
    before=$(snapshot)
    run "$@" --json --dry-run <<<new
    assert_fields dry_run=true durable=false
    assert_equal "$(snapshot)" "$before"
    predicted="$status $(jq -c "$outcome" <<<"$output")"
    run "$@" --json <<<new
    assert_equal "$predicted" "$status $(jq -c "$outcome" <<<"$output")"
}

@test "a dry run predicts a creation with directories, a mode and a default ACL" {
    assert_predicted safewrite f
    assert_predicted safewrite --parents --mode=u+x a/b/f
    setfacl -d -m "u:$BOB:rw,o::-" .
    assert_predicted safewrite g
}

@test "a dry run predicts each strategy's replacement and append, with and without a hard link" {
    for strategy in auto atomic inplace rename; do
        rm -f f && make_file f 640
        assert_predicted safewrite --strategy="$strategy" --backup f
        assert_predicted safewrite --strategy="$strategy" --append --mode=600 f
        ln -f f link
        assert_predicted safewrite --strategy="$strategy" f
    done
}

@test "a dry run predicts the outcome of the conditions" {
    echo new >f
    for option in -C -n --if-missing --max-size=1 --validate=false; do
        assert_predicted safewrite "$option" f
    done
}

@test "a dry run predicts a write with a teammate's file, a foreign group or a closed directory" {
    make_team_file
    assert_predicted as_bob_in_team safewrite f
    assert_predicted as_bob safewrite f
    assert_predicted as_bob safewrite missing
    assert_predicted as_alice safewrite f
    chown "$ALICE" .
    assert_predicted as_alice safewrite f
    assert_predicted as_alice safewrite --owner="$BOB" f
    assert_predicted safewrite --owner="$BOB" f
}

@test "a dry run runs the command and the validator, and not the verifier" {
    make_file f
    safewrite --dry-run --validate='cat >validated' --verify='touch verified' \
        --filter f -- sed s/old/new/
    assert_content validated new
    assert_content f old
    assert_entries f validated
}

@test "a dry run reports an interrupted write, and leaves it" {
    interrupt_write
    before=$(snapshot)
    run safewrite --json --dry-run --recover f
    assert_success
    assert_fields action=recovered dry_run=true
    run safewrite --json --dry-run f <<<new
    assert_error needs_recovery
    safewrite --dry-run --recover=discard f
    assert_equal "$(snapshot)" "$before"
    expect_litter
}

@test "a dry run predicts which attributes the caller could give to a new file" {
    require_user_namespaces
    make_home_file
    setfattr -n user.note -v kept f
    assert_predicted as_alice safewrite f
    setfattr -n security.label -v top-secret f
    assert_predicted as_alice safewrite f
    assert_predicted safewrite f
    make_file g 640
    setfacl -m "u:$BOB:r" g
    chown 0:0 .
    assert_predicted unshare -r safewrite g
    make_file h 6755 "$ALICE:$TEAM"
    assert_predicted without_capabilities fowner safewrite h
}

@test "a dry run predicts the warnings of a write in place" {
    make_team_file
    chmod 4775 f
    assert_predicted as_bob_in_team safewrite f
    make_home_file 200
    assert_predicted as_alice safewrite --strategy=inplace f
}
