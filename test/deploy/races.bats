#!/usr/bin/env bats
# Readers and other runs, while links are switched and names removed.
# bats file_tags=release-only

load deploy

# bats test_tags=all-only
@test "a reader never finds current/ missing during 1,000 switches" {
    mkdir 0 1
    echo 0 >0/f && echo 1 >1/f
    ln -s 0 current
    start reader python3 -c 'import os
seen = set()
while not os.path.exists("ended"):
    with open("current/f") as file:
        seen.add(file.read().strip())
print(*sorted(seen))'
    for ((switch = 1; switch <= 1000; switch++)); do
        verify=()
        ((switch % 4)) || verify=(--verify=true)
        safewrite --link=$((switch % 2)) "${verify[@]}" current
    done
    touch ended
    finish reader
    assert_success
    assert_output '0 1'
}

@test "racing switches take turns, so that each verifies its own link" {
    race 8 'for round in $(seq 10); do
        safewrite --link="$1" current --verify="test \$(readlink current) = $1" || exit; done'
    assert_silent_success
    assert_entries current
}

@test "racing switches, removals and writes of one name lose no line" {
    race 9 'for round in $(seq 15); do
        case $(($1 % 3)) in
        0) echo "$1 $round" | safewrite --json --symlinks=refuse --append name ;;
        1) safewrite --json --remove --backup-file="kept-$1-$round" name ;;
        2) safewrite --json --force --link=nowhere --backup-file="kept-$1-$round" name ;;
        esac | jq -r --arg line "$1 $round" \
            "if .bytes > 0 and .error == null then \$line else .error.code // empty end" >>"log-$1"
    done'
    assert_silent_success
    assert_equal "$(cat log-* | grep -v '^[0-9]' | grep -vx symlink_refused)" ''
    run -0 sh -c 'cat log-* | grep "^[0-9]" | sort'
    assert_equal "$(find . -type f \( -name name -o -name 'kept-*' \) -exec cat {} + | sort)" "$output"
}

@test "racing mirrors leave exactly one of their trees" {
    for number in 1 2 3 4; do
        make_files 3 "$number/only-$number" "$number"
        ln -s "only-$number" "$number/link"
    done
    mkdir site
    race 4 'for round in 1 2 3 4 5; do safewrite --from="$1" --delete site || exit; done'
    assert_silent_success
    last=$(readlink site/link)
    assert_equal "$(listing site)" "$(listing "${last#only-}")"
}

@test "a write to a name that is being removed waits for the outcome" {
    make_file f
    start remover safewrite --remove f --verify="$GATE; false"
    await_gate
    start writer safewrite --append f <<<more
    wait_until has_lock_waiters 1
    open_gate
    finish remover
    finish writer
    assert_success
    assert_content f old more
}

@test "a mirror waits for a removal that may yet go back" {
    make_mirror
    start remover safewrite --remove site/removed --verify="$GATE; false"
    await_gate
    start mirror safewrite -q "${MIRROR[@]}"
    wait_until has_lock_waiters 1
    open_gate
    finish remover
    finish mirror
    assert_success
    assert_mirrored
}

@test "other users wait for a removal too, in a shared directory and in a sticky one" {
    make_team_file
    for mode in 775 1777; do
        chmod "$mode" . && make_file f 664 "$ALICE:$TEAM"
        rm -f "$SCRATCH"/{at-gate,gate-open}
        start remover as_user "$ALICE" "$TEAM" safewrite --remove f --verify="$GATE; false"
        await_gate
        start other as_bob_in_team safewrite --json --if-missing f <<<new
        wait_until has_lock_waiters 1
        open_gate
        finish remover
        assert_failure 4
        finish other
        assert_ok action=unchanged
    done
    as_alice safewrite --recover f # only its owner can remove a lock file there
}

@test "a mirror waits for another user's write" {
    make_team_file
    make_files 1 "$SCRATCH/source"
    start writer as_user "$ALICE" "$TEAM" safewrite f --verify="$GATE" <<<new
    await_gate
    start mirror as_bob_in_team safewrite -q --from="$SCRATCH/source" --delete .
    wait_until has_lock_waiters 1
    open_gate
    finish writer
    finish mirror
    assert_silent_success
    assert_entries 1
}

@test "and for another user's removal that goes back" {
    make_team_file
    make_files 1 "$SCRATCH/source"
    start remover as_user "$ALICE" "$TEAM" safewrite --remove f --verify="$GATE; false"
    await_gate
    start mirror as_bob_in_team safewrite -q --from="$SCRATCH/source" --delete .
    wait_until has_lock_waiters 1
    open_gate
    finish remover
    finish mirror
    assert_silent_success
    assert_entries 1
}

@test "mirrors take turns even if their target is yet to be made" {
    make_files 2 first && make_files 1 second
    start first safewrite --from=first --delete site --validate="$GATE; cat"
    await_gate
    start second safewrite -q --from=second --delete site
    wait_until has_lock_waiters 1
    open_gate
    finish first
    finish second
    assert_success
    assert_equal "$(ls -A site)" 1
}
