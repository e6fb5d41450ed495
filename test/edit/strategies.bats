#!/usr/bin/env bats
# Each editing option under each strategy: alone, in a set, in a dry run, and with the scripts.
# strategies: auto atomic inplace rename

load ../lib/common
load edits

# Edits a line of a, adds a block to b, creates c, and finds that d has its line already.
edit_set() {
    put "$@" --line='^x=' --from=<(echo x=2) a \
        --and --block=b --marker='; {}' --from=<(echo 1) b \
        --and --line --from=<(echo new) c --and --line --from=<(echo old) d
}

make_set() {
    printf 'x=1\ny=1\n' >a
    make_file b && make_file d
}

assert_set_is_old() {
    assert_content a x=1 y=1 && assert_content b old && assert_not_exists c && assert_content d old
}

assert_set_is_new() {
    assert_content a x=2 y=1 && assert_content b old '; BEGIN b' 1 '; END b' &&
        assert_content c new && assert_content d old
}

@test "--line and --block create a file, keep its identity, and leave it alone the second time" {
    for option in --line --block=b; do
        rm -f f f~
        run put "$option" f <<<first
        assert_ok action=created file.mode=0644
        chmod 640 f
        setfacl -m "u:$BOB:r" f
        setfattr -n user.note -v kept f
        before=$(identity_of f) old=$(cat f)
        run put "$option" --backup f <<<second
        assert_ok action=replaced "strategy=${TEST_STRATEGY/auto/atomic}"
        assert_identity f "$before"
        stamp=$(stat -c '%i %y %z' f)
        run put "$option" --backup --validate=false --verify=false f <<<second
        assert_ok action=unchanged
        assert_stat f '%i %y %z' "$stamp"
        assert_content f~ "$old"
    done
}

@test "--validate and --verify see the whole edited file, and either can refuse it" {
    printf 'a\nx=2\nz\n' >expected
    refute_edit 'a\nx=1\nz\n' 'x=2' 4 validation_failed --line=x --validate='! cmp "$1" expected'
    refute_edit 'a\nx=1\nz\n' 'x=2' 4 verification_failed --line=x --verify='! cmp "$1" expected'
    assert_edit 'a\nx=1\nz\n' 'x=2' 'a\nx=2\nz\n' --line=x --validate='cmp - expected' \
        --verify='cmp "$1" expected'
}

@test "--line and --block hold the lock, and do not overwrite an edit made without it" {
    for option in --line --block=b; do
        make_file f && rm -f seen
        run put "$option" f <<<new \
            --validate='cat >/dev/null; ! flock -n f true && { [ -e seen ] || { echo theirs >>f; : >seen; }; }'
        assert_regex "$status" '^[03]$'
        assert_equal "$(head -n 2 f)" $'old\ntheirs'
    done
}

@test "each part of a set has its own edit, and --exit-code and --must-change cover them all" {
    make_set
    run edit_set --exit-code --must-change
    assert_failure 7
    assert_each .action replaced replaced created unchanged
    assert_set_is_new
    run edit_set --exit-code
    assert_success
    run edit_set --exit-code --must-change
    assert_failure 4
    assert_each .error.code no_change no_change no_change no_change
}

@test "a dry run of a set changes nothing, and gives the diff and status of the real run" {
    make_set
    run edit_set --dry-run --diff --exit-code --validate='grep -qx x=2' --verify='touch ran'
    assert_failure 7
    assert_each .action replaced replaced created unchanged
    assert_set_is_old
    assert_entries a b d
    jq -j .diff <<<"$output" >"$SCRATCH/predicted"
    edit_set --diff | jq -j .diff | cmp - "$SCRATCH/predicted"
    rm c && make_set
    patch -p0 <"$SCRATCH/predicted"
    assert_set_is_new
}

@test "one refused edit keeps a whole set old, unless --keep-going leaves it out" {
    make_set
    echo x=0 >>a
    run edit_set --exit-code
    assert_failure 3
    assert_each .error.code ambiguous aborted aborted aborted
    assert_content b old
    assert_entries a b d
    run edit_set --exit-code --keep-going
    assert_failure 3
    assert_each .action none replaced created unchanged
    assert_content a x=1 y=1 x=0
    assert_content c new
}

@test "--min-size judges the edited file of its own part, in a dry run too" {
    make_set
    for mode in --dry-run --diff; do
        run edit_set "$mode" --min-size=9
        assert_failure 4
        assert_each .error.code too_small aborted aborted aborted
        assert_set_is_old
    done
    edit_set --min-size=8
    assert_set_is_new
}

@test "--on-rollback runs once, under the lock, when the whole set is old again" {
    make_set
    run edit_set --diff --exit-code --verify='test -e c && exit 9' \
        --on-rollback='! flock -n a true && ! flock -n b true && ! test -e c &&
            { echo "$@"; cat a b -; } >>log'
    assert_failure 4
    assert_each '.warnings | length' 0 0 0 0
    assert_each '.diff | length > 0' true true true false
    assert_content log './a ./b ./c ./d' x=1 y=1 old
    assert_set_is_old
}

@test "--on-rollback finds the old file under the lock, and its failure is a warning" {
    make_file f
    run put --verify='exit 9' --on-rollback='! flock -n "$1" true && cat "$1" >seen; exit 3' \
        f <<<new
    assert_error verification_failed error.exit_status=9 warnings.0.code=on_rollback_failed
    assert_content seen old
    assert_content f old
}

@test "--diff, --exit-code, --must-change and --min-size judge an append by the whole file" {
    seq 10 >f && cp f old
    run put --append --diff --exit-code --must-change --min-size=101% f <<<new
    assert_failure 7
    jq -j .diff <<<"$output" | patch old
    cmp old f
    run put --append --diff --exit-code f </dev/null
    assert_ok action=unchanged diff=
    run put --append --must-change f </dev/null
    assert_refusal 4 no_change
}
