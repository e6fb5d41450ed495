#!/usr/bin/env bats
# --append: all or nothing, and never at the cost of another writer's bytes.

load ../lib/common

setup() {
    common_setup
    make_file f
}

@test "an append goes in place under the auto strategy" {
    run safewrite --json --append f <<<new
    assert_ok action=appended strategy=inplace reason=append bytes=4
    assert_content f old new
}

@test "every strategy appends, with the other options seeing the whole file" {
    for strategy in auto atomic inplace rename; do
        make_versions 300001 200001
        cat "$OLD" "$NEW" >whole
        run safewrite --json -a --strategy="$strategy" --backup --mode=640 --max-size=200001 \
            --if-match="$(sha256_of <"$OLD")" --input-sha256="$(sha256_of <"$NEW")" \
            --validate='cmp - whole && cmp "$1" whole' --verify='cmp "$1" whole' f <"$NEW"
        assert_ok action=appended bytes=200001 file.mode=0640 "sha256=$(sha256_of <whole)"
        cmp f whole
        cmp f~ "$OLD"
    done
}

@test "every strategy takes back what fails --verify" {
    for strategy in auto atomic inplace rename; do
        run safewrite --json -a --strategy="$strategy" --verify=false f <<<new
        assert_error verification_failed
        assert_content f old
    done
}

@test "an append to a missing file creates it" {
    run safewrite --json -a --exec g -- echo new
    assert_ok action=created strategy=atomic
    assert_content g new
}

@test "appending nothing is unchanged" {
    run safewrite --json -a f </dev/null
    assert_ok action=unchanged
    run safewrite --json -a --allow-empty f </dev/null
    assert_ok action=unchanged
    assert_content f old
}

@test "a failed command appends nothing" {
    run safewrite --json -a --exec f -- sh -c 'echo partial; false'
    assert_error command_failed
    assert_content f old
}

@test "a file can be appended to itself" {
    # shellcheck disable=SC2094
    safewrite -a f <f
    assert_content f old old
}

@test "the old content is not read or copied" {
    pattern old 10000000 >f
    # Not -P, which would hide a clone from f.
    traced safewrite -a f <<<new
    assert_calls_in_order "O_APPEND.*<$WORK/f>"
    refute_call '^copy_file_range|FICLONE'
    bytes=$(awk '/^p?read[^,]*\/f>/ { sum += $NF } END { print sum + 0 }' "$SCRATCH/trace")
    assert [ "$bytes" -lt 100000 ]
}

@test "a write that fails half way is taken back" {
    run inject write:error=EIO:when=2 -P f safewrite --json -a f < <(pattern new 3000000)
    assert_error inplace_write_failed
    assert_content f old
}

@test "a line that another program appends meanwhile is kept" {
    pause_after fsync safewrite -a f <<<new
    echo theirs >>f
    resume
    assert_silent_success
    assert_content f old theirs new
}

@test "a tail that holds another's bytes is not cut off" {
    run safewrite --json -a --verify='echo theirs >>f; false' f <<<new
    assert_error needs_recovery
    assert_content f old new theirs
    safewrite --recover=discard f
}

@test "an append-only file is appended to" {
    require_root
    chattr +a f
    run safewrite --json -a f <<<new
    assert_ok action=appended
    assert_content f old new
}

@test "an append-only file cannot be rolled back" {
    require_root
    chattr +a f
    run inject write:error=EIO:when=2 -P f safewrite --json -a f < <(pattern new 3000000)
    assert_error needs_recovery
    chattr -a f
    safewrite --recover f
    assert_content f old
}

@test "a killed append is taken back by the next" {
    kill_at write:when=2 -P f safewrite -a f < <(pattern new 3000000)
    assert [ "$(stat -c %s f)" -gt 4 ]
    run safewrite --json -a --exec f -- echo next
    assert_warning recovered action=appended
    assert_content f old next
}

@test "a killed append is not taken back once another program has appended after it" {
    kill_at write:when=2 -P f safewrite -a f < <(pattern new 3000000)
    assert [ "$(stat -c %s f)" -gt 4 ]
    echo theirs >>f
    cp f before
    run safewrite --json --recover f
    assert_error needs_recovery
    cmp f before
    safewrite --recover=force f
    assert_content f old
}

@test "a killed append that was complete stays" {
    kill_at fsync -P f safewrite -a f <<<new
    assert_content f old new
    run safewrite --json --recover f
    assert_warning recovered
    assert_content f old new
}

@test "a write-only file is appended to, unless something needs all of it" {
    make_home_file 200
    for option in --validate=true --strategy=atomic; do
        run as_alice safewrite --json -a "$option" f <<<refused
        assert_error permission_denied
    done
    as_alice safewrite -a f <<<new
    assert_content f old new
}

@test "a killed append that had added nothing, or has since been cut off, changes nothing" {
    kill_at write -P f safewrite -a f <<<new
    assert_content f old
    run safewrite --json --recover f
    assert_warning recovered
    assert_content f old
    kill_at fsync -P f safewrite -a f <<<new
    echo x >f
    run safewrite --json --recover f
    assert_warning undo_dropped
    assert_content f x
}

@test "no hole is punched where another program has written meanwhile" {
    make_file f
    truncate -s 1M "$SCRATCH/hole"
    pause_after write -P f safewrite --append f <"$SCRATCH/hole"
    echo 'after the rotation' >f
    resume
    assert_success
    assert_equal "$(head -n 1 f)" 'after the rotation'
}

@test "a rejected line with another's after it stops every run, until it is forced out or kept" {
    for choice in force:old 'discard:old new theirs'; do
        make_file f
        run safewrite --json -a --verify='echo theirs >>f; false' f <<<new
        assert_error needs_recovery
        for option in --recover --append; do
            run safewrite --json "$option" f <<<more
            assert_error needs_recovery
        done
        assert_content f old new theirs
        safewrite --recover="${choice%:*}" f
        assert_equal "$(xargs <f)" "${choice#*:}"
        [[ $choice != force:* ]] || rm .f.safewrite-edited-*~
        assert_entries f
    done
}
