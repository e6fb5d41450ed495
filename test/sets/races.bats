#!/usr/bin/env bats
# Runs over overlapping sets, at the same time.

load ../lib/common
load set

INCREMENT=(sh -c 'read -r n; echo $((n + 1))')

# repeat COUNT COMMAND...
repeat() {
    local round
    for ((round = 0; round < $1; round++)); do
        "${@:2}" || return
    done
}

count_up() {
    repeat 15 safewrite -q --lock-timeout=120 --filter "$@" -- "${INCREMENT[@]}"
}

finish_all() {
    local job
    for job; do
        finish "$job"
        assert_silent_success
    done
}

@test "overlapping sets in opposite orders, among single writes, lose no update" {
    mkdir d
    echo 0 | tee a b >d/c
    # In place, and under names that sort the other way round.
    ln a z && ln -s b link
    start forward count_up a b d/c
    start backward count_up d/c link z
    start pair count_up -j2 z b
    start verified count_up --verify=true d/c a
    start single count_up b
    finish_all forward backward pair verified single
    assert_equal "$(cat a b d/c | xargs)" '60 60 45'
}

@test "sets that race to create the same files and directories lose no update" {
    start forward count_up --parents x/a x/y/b c
    start backward count_up --parents c x/y/b x/a
    start single count_up --parents x/y/b
    finish_all forward backward single
    assert_equal "$(cat x/a x/y/b c | xargs)" '30 45 30'
}

@test "sets that are rolled back or killed take no other run's update with them" {
    echo 0 | tee a b >c && ln b link
    doomed() {
        safewrite -q --filter c b a --verify="$2" -- echo 1000 2>/dev/null
        (($? == $1))
    } 2>/dev/null
    start rejected repeat 15 doomed 4 false
    start killed repeat 15 doomed 137 'kill -KILL $PPID'
    start pair count_up a b
    start single count_up c
    finish_all rejected killed
    for job in pair single; do
        finish "$job"
        assert_success
        assert_equal "$(grep -v 'warning: dealt with an interrupted write' <<<"$output")" ''
    done
    safewrite -q --recover a b c
    assert_equal "$(cat a b c | xargs)" '15 15 15'
}

@test "a run that holds the locks never sees half of another's set" {
    make_files 3 red red && make_files 3 blue blue
    safewrite --from=red out
    same='[ "$(sort -u out/* | wc -l)" = 1 ] && cat'
    start red repeat 15 safewrite -q --from=red out
    start blue repeat 15 safewrite -q --from=blue out
    start reader repeat 15 safewrite -q -C --filter out/3 out/2 out/1 -- sh -c "$same"
    finish_all red blue reader
}

@test "a set that waits for one member holds no other meanwhile" {
    echo 0 | tee a b >c
    hold_lock b
    start waiter safewrite -v --filter a b c -- "${INCREMENT[@]}"
    wait_until grep -q waiting "$SCRATCH/waiter.output"
    safewrite --lock-timeout=30 --filter a c -- "${INCREMENT[@]}"
    release_lock
    finish waiter
    assert_success
    assert_equal "$(cat a b c | xargs)" '2 1 2'
}

@test "a write that waits for a member of a set that then dies recovers the set" {
    make_set
    start writer safewrite "${SET[@]}" --verify="$GATE"'; kill -KILL $PPID'
    await_gate
    start waiter safewrite -v --append two/linked <<<more
    wait_until grep -q waiting "$SCRATCH/waiter.output"
    open_gate
    finish waiter
    assert_success
    assert_equal "$(cat one/atomic two/linked | xargs)" 'old old more'
}

@test "a member that another program replaces before the commit stops the whole set" {
    make_file a && make_file b
    run safewrite --json --filter a b -- sh -c '[ "$SAFEWRITE_TARGET" = a ] || sed -i s/old/other/ a
        echo new'
    assert_outcomes 3 target_changed aborted
    assert_equal "$(cat a b | xargs)" 'other old'
}
