#!/usr/bin/env bats
# Two clients of one server, each with its own caches.
# mounts: nfs3 nfs4 cifs

load ../lib/common
load mounted

@test "a filter builds on what another client has just written, not on its own cache" {
    mount_other_client
    make_file f
    for strategy in auto inplace; do
        cat f "$OTHER/f" >/dev/null
        safewrite --strategy="$strategy" --filter "$OTHER/f" -- sed '$a there'
        safewrite --strategy="$strategy" --filter f -- sed '$a here'
    done
    assert_content "$SERVED/f" old there here there here
}

@test "an append builds on a file that another client has just created" {
    mount_other_client
    assert_not_exists f
    safewrite --append "$OTHER/f" <<<there
    safewrite --append f <<<here
    assert_content "$SERVED/f" there here
}

@test "the lock keeps another client out" {
    mount_other_client
    make_file f
    start_holder
    run safewrite --json -w 0 "$OTHER/f" <<<late
    assert_reports 3 code=lock_timeout
    finish_holder
}

@test "filters on two clients at once all succeed, and no update is lost" {
    mount_other_client
    echo 0 >f
    race 12 "[ \$((\$1 % 2)) = 0 ] || cd $OTHER; safewrite -q -w 900 --filter f -- $INCREMENT"
    assert_silent_success
    assert_content "$SERVED/f" 12
}

@test "another client recovers a write that was killed" {
    mount_other_client
    interrupt_write
    run safewrite --json --recover "$OTHER/f"
    assert_reports 0 action=recovered
    cmp "$SERVED/f" "$OLD"
}
