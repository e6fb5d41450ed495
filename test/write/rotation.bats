#!/usr/bin/env bats
# Appending to a log while it is rotated, in each of the ways that logrotate has.

load ../lib/common

copy_and_truncate() {
    cp f f.1 && : >f
}

rename_and_create() {
    mv f f.1 && : >f
}

rename_only() {
    mv f f.1
}

# assert_lands_once ROTATE: stops an append after each of its calls on the log in turn, to ROTATE.
assert_lands_once() {
    local point points
    make_file f
    traced -P f -P "$WORK" safewrite --append f <<<new
    points=$(awk -F '(' '/^[a-z]/ && !/^(close|fcntl)/ { print $1 ":when=" ++seen[$1] }' \
        "$SCRATCH/trace")
    assert [ "$(wc -l <<<"$points")" -gt 10 ]
    for point in $points; do
        echo "after $point"
        make_file f
        pause_after "$point" -P f -P "$WORK" safewrite --json --append f <<<new
        "$1"
        resume
        assert_success
        touch f
        assert_equal "$(cat f.1 f | cat -v | xargs)" 'old new'
        assert_no_litter
    done
}

# bats test_tags=release-only,all-only
@test "a line lands once, with exit 0, whenever the log is copied and truncated" {
    assert_lands_once copy_and_truncate
}

# bats test_tags=release-only,all-only
@test "a line lands once, with exit 0, whenever the log is renamed and made anew" {
    assert_lands_once rename_and_create
}

# bats test_tags=release-only,all-only
@test "a line lands once, with exit 0, whenever the log is renamed away" {
    assert_lands_once rename_only
}

kill_append_and_truncate() {
    pattern old 20000 >f
    kill_at write:when=2 -P f safewrite --append f < <(pattern new 3000000)
    assert [ "$(stat -c %s f)" -gt 20000 ]
    copy_and_truncate
}

@test "a killed append to a log that has been truncated since does not stop the next" {
    kill_append_and_truncate
    echo theirs >>f
    run safewrite --json --append f <<<next
    assert_success
    assert_fields status=warn action=appended
    assert_content f theirs next
}

@test "--recover drops a killed append to a log that has been truncated since, with a warning" {
    for option in --recover --recover=force; do
        kill_append_and_truncate
        run safewrite --json "$option" f
        assert_success
        assert_fields status=warn
        assert_file_empty f
        assert_no_litter
    done
}
