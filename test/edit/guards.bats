#!/usr/bin/env bats
# --exit-code, --must-change, --min-size and --on-rollback.

load ../lib/common
load edits

@test "--exit-code gives 7 for a new file, new content or a new mode, and 0 for no change" {
    run -7 safewrite --exit-code f <<<one
    run -7 safewrite --exit-code f <<<two
    assert_output ''
    inode=$(stat -c %i f)
    run -0 safewrite --exit-code f <<<two
    assert_stat f %i "$inode"
    run -7 put --exit-code --mode=600 f <<<two
    assert_fields status=ok error=null file.mode=0600
    run -0 safewrite --exit-code --if-missing f <<<three
    assert_content f two
}

@test "--exit-code leaves each failure its own status" {
    make_file f
    run -1 safewrite --exit-code missing/f <<<new
    run -2 safewrite --exit-code f g <<<new
    run -3 safewrite --exit-code --no-clobber f <<<new
    run -4 safewrite --exit-code --verify=false f <<<new
    run -5 inject fsync:error=EIO:when=2 safewrite --exit-code f <<<new
}

@test "--dry-run --diff --exit-code --filter is a formatting check" {
    echo TIDY >a && echo untidy >b && : >c
    check=(safewrite --dry-run --diff --exit-code --filter a b c -- tr '[:lower:]' '[:upper:]')
    run -7 --separate-stderr "${check[@]}"
    assert_output $'--- b\n+++ b\n@@ -1 +1 @@\n-untidy\n+UNTIDY'
    assert_content b untidy
    patch -p0 <<<"$output"
    run "${check[@]}"
    assert_silent_success
}

@test "--must-change refuses a filter whose pattern matched nothing" {
    make_file f
    for option in --backup --dry-run --if-changed --exit-code; do
        run put --must-change "$option" --validate='touch ran' --filter f -- sed s/odl/new/
        assert_refusal 4 no_change
    done
    assert_entries f
    run put --must-change --filter f -- sed s/old/new/
    assert_ok action=replaced
}

@test "--must-change refuses an edit with nothing to do, and counts a new mode as a change" {
    refute_edit 'a\n' 'a\n' 4 no_change --must-change --line
    refute_edit 'a\n' '' 4 no_change --must-change --line=b --allow-empty
    refute_edit 'a\n' 'b\n' 4 no_change --must-change --if-missing
    refute_edit 'a\n' 'a\n' 4 no_change --must-change --mode=644
    run put --must-change --mode=600 f <<<a
    assert_ok file.mode=0600
}

@test "--must-change asks for a change in one member of a set, and says so once" {
    make_file a && echo other >b
    safewrite --must-change --filter a b -- sed s/old/new/
    assert_content a new
    run safewrite --must-change --filter a b -- sed s/old/new/
    assert_message 4 'must-change'
    mkdir tree && cp a b tree
    run safewrite --must-change -C --from=tree .
    assert_message 4 'must-change'
    run safewrite --must-change --filter --targets-from=/dev/null -- cat
    assert_message 4 'must-change'
}

@test "--min-size=SIZE refuses one byte too few" {
    make_file f
    run put --min-size=1K f < <(pattern new 1023)
    assert_refusal 4 too_small
    assert_reason '1023 bytes, where --min-size asks for 1024'
    assert_content f old
    run put --min-size=1K f < <(pattern new 1024)
    assert_ok
    run put --min-size=5 missing <<<new
    assert_refusal 4 too_small
    assert_entries f
}

@test "--min-size=N% compares with the file as it is, and lets any new file through" {
    pattern old 201 >f
    run put --min-size=50% f < <(pattern new 100)
    assert_refusal 4 too_small
    assert_reason '50% of 201'
    put --min-size=50% f < <(pattern new 101)
    put --min-size=100% f < <(pattern newer 101)
    run put --min-size=200% missing <<<new
    assert_ok action=created
}

@test "--min-size guards against a removal, even with --allow-empty" {
    refute_edit 'a\nb\nc\n' '' 4 too_small --min-size=50% --line='a|b' --allow-empty
    refute_edit 'a\n' '' 4 too_small --min-size=1 --allow-empty
}

@test "--min-size judges each file of a filter or a directory by its own size" {
    seq 3 >a && seq 100 >b
    run put --min-size=50% --filter a b -- head -n 2
    assert_each .error.code aborted too_small
    mkdir tree && seq 2 | tee tree/a >tree/b
    run put --min-size=50% --from=tree .
    assert_each .error.code aborted too_small
    seq 3 | cmp - a
}

@test "--min-size takes only a size or a whole percentage" {
    for value in '' % -1 -1% 1.5% 5K% 50%% half 99999999999999999999; do
        refute_edit 'a\n' 'b\n' 2 usage --min-size="$value"
    done
}

@test "--on-rollback runs only after --verify has failed" {
    make_file f
    hook=(--on-rollback='touch ran')
    run -0 put "${hook[@]}" --verify=true f <<<new
    run -0 put "${hook[@]}" --verify=false -C f <<<new
    run -0 put "${hook[@]}" --verify=false --dry-run f <<<newer
    run -4 put "${hook[@]}" --verify=false --validate=false f <<<newer
    run -1 inject renameat,renameat2:error=EIO safewrite "${hook[@]}" --verify=false f <<<newer
    run -2 put "${hook[@]}" f <<<newer
    assert_entries f
}

@test "--on-rollback is run as --verify was, once a new file has gone" {
    script='echo "$# $1 $PWD [$(cat)]" $(ls)'
    run -4 --separate-stderr safewrite -q --verify="$script; false" --on-rollback="$script" \
        --exec 'a b' -- echo new <<<unread
    assert_output ''
    # shellcheck disable=SC2154  # bats sets $stderr_lines.
    assert_equal "${stderr_lines[1]}" "${stderr_lines[0]/'[] a b'/[]}"
    assert_regex "${stderr_lines[1]}" "^1 ./a b $WORK \[\]$"
}

@test "a failed --on-rollback is reported beside the failure of --verify" {
    make_file f
    run -4 safewrite --verify=false --on-rollback='kill -KILL $$' f <<<new
    assert_line --regexp 'warning: the --on-rollback script failed'
    assert_line --regexp 'the --verify script failed.*rolled back'
}

@test "recovery runs neither --verify nor --on-rollback of the killed run" {
    make_file a && make_file b
    run -137 safewrite --verify='echo verify >>log; kill -KILL $PPID' \
        --on-rollback='echo rollback >>log' --filter a b -- sed s/old/new/
    safewrite --recover a
    assert_content a old
    assert_content b old
    assert_content log verify
}
