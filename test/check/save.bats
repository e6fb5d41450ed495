#!/usr/bin/env bats
# --need=save predicts the write, and an interrupted write is reported.

load checks

# assert_predicted STRATEGY REASON: for Bob's write to f, which is then made.
assert_predicted() {
    run check --user="$BOB" --groups="$TEAM" --need=save f
    assert_check ok ok "strategy=$1" "reason=$2"
    run as_bob_in_team safewrite --json f <<<new
    assert_success
    assert_fields "strategy=$1" "reason=$2"
}

@test "the strategy and reason are those of the real write" {
    make_team_file
    assert_predicted inplace owner
    chown "$BOB" f
    assert_predicted atomic null
    setfattr -n trusted.note -v hidden f
    assert_predicted atomic null
    setfattr -n user.note -v text f
    chmod 200 f
    assert_predicted inplace xattr
    chmod 755 .
    assert_predicted inplace directory
    ln f other
    assert_predicted inplace hardlinks
}

@test "only regular files and streams can be saved" {
    mkfifo fifo
    run check --need=save . fifo new/ /dev/null
    assert_each '"\(.code) \(.errno) \(.strategy)"' \
        'denied EISDIR null' 'denied EINVAL null' 'os_error EISDIR null' 'ok null stream'
}

@test "a link that a write would refuse is a blocker" {
    require_root
    make_file f
    make_directory shared 1777
    as_bob ln -s ../f shared/link
    run check --need=save shared/link
    assert_denied EACCES protected_symlink shared/link
    assert_output --partial 'safewrite would not follow'
}

@test "a file whose write was interrupted needs recovery, and is left as it is" {
    interrupt_write
    run check f
    assert_failure 1
    assert_each .code needs_recovery needs_recovery
    assert_mixed
    safewrite --quiet --recover f
    run check --need=read f
    assert_check ok ok
}
