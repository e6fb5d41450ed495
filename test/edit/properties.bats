#!/usr/bin/env bats
# What holds for every edit: on random files (see properties.py), and in a race.

load ../lib/common

@test "a random edit keeps every other byte, is done after one run, and has a diff that applies" {
    run "$BATS_TEST_DIRNAME/properties.py" 1 300
    assert_success
    assert_output --regexp '^[0-9]{3} changed, [0-9]{2,} unchanged, [0-9]{2,} ambiguous$'
}

# race COUNT OPTION...: that many runs at once on f, the Nth with the line that `line_for N` prints.
# The strategies take turns. Prints the exit statuses.
race() {
    local number strategies=(auto atomic inplace rename)
    for number in $(seq "$1"); do
        {
            local status=0
            line_for "$number" | safewrite --strategy="${strategies[number % 4]}" --exit-code \
                --lock-timeout=600 "${@:2}" f || status=$?
            echo "$status"
        } &
    done | sort | uniq -c | xargs
}

@test "200 racing --line runs with different lines leave 200 lines" {
    line_for() { echo "$1"; }
    assert_equal "$(race 200 --line)" '200 7'
    assert_equal "$(sort -n f)" "$(seq 200)"
}

@test "200 racing --line runs with the same line leave one, and only one reports a change" {
    line_for() { echo same; }
    assert_equal "$(race 200 --line)" '199 0 1 7'
    assert_content f same
}

@test "racing --block runs leave one whole block" {
    line_for() { printf '%s\n' "$1" "$1"; }
    assert_equal "$(race 40 --block=b)" '40 7'
    winner=$(sed -n 2p f)
    assert_content f '# BEGIN b' "$winner" "$winner" '# END b'
}
