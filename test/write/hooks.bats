#!/usr/bin/env bats
# --validate before the commit, and --verify after it.
# strategies: auto atomic inplace rename

load ../lib/common

@test "--validate gets the new content on stdin and as a file, while the target is old" {
    make_versions 1000 300000
    run put --validate="cmp - $NEW && cmp \"\$1\" $NEW && cmp f $OLD" f <"$NEW"
    assert_ok
    cmp f "$NEW"
}

@test "a validator that fails, dies or is not found rejects the content" {
    make_file f
    for case in '3:exit 3' '137:kill -KILL $$' '127:no-such-command 2>/dev/null'; do
        run put --validate="${case#*:}" f <<<new
        assert_error validation_failed "error.exit_status=${case%%:*}"
    done
    run put --validate=false missing <<<new
    assert_error validation_failed
    assert_content f old
    assert_entries f
}

@test "a validator cannot alter what is written" {
    make_file f
    put --validate='echo damage >"$1"; echo damage 2>/dev/null >&0; rm "$1"' f <<<new
    assert_content f new
}

@test "the hooks' stdout goes to stderr" {
    put --validate='sed s/new/one/' --verify='echo two' f <<<new >result 2>log
    assert_content log one two
    run cat result
    assert_ok
}

@test "the hooks inherit no descriptor of ours" {
    make_file f
    put --validate='grep -q new && ls /proc/self/fd >validate' --verify='ls /proc/self/fd >verify' f <<<new
    expected=$(sh -c 'ls /proc/self/fd')
    assert_content validate "$expected"
    assert_content verify "$expected"
}

@test "--verify sees the new target as its argument, with empty stdin" {
    make_file 'a b'
    run put --verify='test "$1" -ef "a b" && grep -qx new "$1" && test -z "$(cat)"' \
        --exec 'a b' -- echo new <<<unread
    assert_ok action=replaced
}

@test "--verify can run the program that was just written" {
    make_file f 755
    put --verify=./f f <"$(type -P true)"
}

@test "--verify runs under the lock, for a new file too" {
    for action in created replaced; do
        run put --verify='! flock --nonblock "$1" true' f <<<new
        assert_ok "action=$action"
    done
}

@test "when --verify fails the old file comes back" {
    for size in 9000 400000; do
        make_versions 200000 "$size"
        chmod 640 f
        setfacl -m "u:$BOB:r" f
        setfattr -n user.note -v kept f
        before=$(identity_of f)
        exec 5<f
        run put --verify="cmp f $NEW && exit 9" f <"$NEW"
        assert_error verification_failed error.exit_status=9
        cmp f "$OLD"
        assert_identity f "$before"
        assert [ f -ef /dev/fd/5 ]
    done
}

@test "when --verify fails a new file goes" {
    run put --verify=false f <<<new
    assert_error verification_failed
    assert_entries
}

@test "when --verify fails a teammate's file comes back" {
    make_team_file
    run as_bob_in_team safewrite --json --verify=false f <<<new
    assert_error verification_failed
    assert_content f old
    assert_stat f %u "$ALICE"
}

@test "the next write tidies up after a kill during --verify" {
    make_file f
    run put --verify='kill -KILL $PPID' f <<<new
    assert_failure 137
    assert_content f new
    put f <<<newer
    assert_entries f
}

@test "-C with --verify reloads on a change only, and rolls a broken file back" {
    make_file f
    deploy() {
        put -C --verify='! grep -q broken "$1" && cat "$1" >>reloads' f <<<"$1"
    }
    deploy one
    deploy one
    run -4 deploy broken
    deploy one
    deploy two
    assert_content reloads one two
}

@test "when --verify fails the file's capabilities come back" {
    require_root
    make_file f 755 && setcap cap_net_raw+p f
    before=$(identity_of f)
    run put --verify=false f <<<new
    assert_error verification_failed 'warnings=[]'
    assert_identity f "$before"
}

@test "a read-only --mode does not stand in the way of a rollback" {
    make_home_file
    run as_alice safewrite --json --strategy="$TEST_STRATEGY" --mode=444 --verify=false f <<<new
    assert_error verification_failed
    assert_content f old
    assert_stat f %a 644
}

@test "a name that starts with a dash does not reach the hooks as an option" {
    put --validate='cat "$1"' --verify='cat "$1"' -- -f <<<new
    assert_content ./-f new
}

@test "a change to the target during --validate is not lost to --if-match" {
    make_file f
    run put --if-match="$(sha256_of <f)" --validate='sed s/new/theirs/ >f' f <<<new
    assert_failure 3
    assert_content f theirs
}
