#!/usr/bin/env bats
# --link
# filesystems: ext4 tmpfs

load deploy

@test "a link is made, changed by one rename, and left alone if it has the text" {
    mkdir one two
    run safewrite --json --link=one current <&-
    assert_ok action=linked link=one strategy=atomic durable=true
    run traced safewrite --json --link=two current
    assert_ok action=linked
    assert_calls_in_order '^symlinkat\("two"' "^fsync\(.*<$WORK>" '^renameat\(.*"current"\)' '^fsync'
    refute_call '^unlinkat\(.*"current"'
    before=$(inventory .)
    run safewrite --json --exit-code --link=two current
    assert_ok action=unchanged file.mode=0777
    assert_equal "$(inventory .)" "$before"
    assert_equal "$(listing .)" "$(printf '%s\n' 'current l two' 'one d ' 'two d ')"
}

@test "the text stays as it is given" {
    for text in -a 'a b/../c/' $'caf\xe9\n' '$(x)' /; do
        safewrite --link="$text" link
        assert_equal "$(readlink -n link | od -c)" "$(printf %s "$text" | od -c)"
    done
    run safewrite --json --link= link
    assert_error usage
}

@test "a link keeps its owner, unless --owner names another" {
    require_root
    ln -s one current
    chown -h "$ALICE:$TEAM" current
    safewrite --link=two current
    assert_stat current %u:%g "$ALICE:$TEAM"
    run safewrite --json --link=two --owner="$BOB" current
    assert_ok action=linked "file.uid=$BOB" "file.gid=$TEAM"
}

@test "a link whose owner cannot be kept is replaced only under --strategy=rename" {
    make_team_file
    as_bob_in_team ln -s one current
    chown -h "$ALICE" current
    for option in --dry-run --force; do
        run as_bob_in_team safewrite --json "$option" --link=two current
        assert_error permission_denied
    done
    run as_bob_in_team safewrite --strategy=rename --link=two current --verify=false
    assert_message 4 'rolled back, and the target is unchanged'
    assert_link current one
    run as_bob_in_team safewrite --json --strategy=rename --link=two current
    assert_warning identity_changed action=linked
}

@test "a regular file is replaced only with --force, and a directory never" {
    make_file f
    mkdir d
    run safewrite --json --link=x f
    assert_error exists
    run safewrite --json --force --link=x d
    assert_error not_regular
    before=$(inventory .)
    run -4 safewrite --force --link=x f --verify='test ! -L f'
    assert_equal "$(inventory .)" "$before"
    safewrite --force --backup --link=x f
    assert_link f x
    assert_content f~ old
}

@test "the conditions on existence see the link, not what it leads to" {
    ln -s missing link
    run safewrite --json --no-clobber --link=x link
    assert_error exists
    run safewrite --json --if-missing --link=x link
    assert_ok action=unchanged
    run safewrite --json --must-exist --link=x other
    assert_error target_missing
    safewrite --must-exist --link=x link
    safewrite --parents --link=x a/b/link
    assert_link a/b/link x
}

@test "a failed --verify brings back the same link, and removes a new one" {
    ln -s one current
    before=$(inventory .)
    run safewrite --json --link=two current --and -p --link=x new/link --verify='test ! -L new/link'
    assert_outcomes 4 verification_failed verification_failed
    assert_equal "$(inventory .)" "$before"
}

@test "a switch that is killed in --verify goes back, by the link's own name or its directory" {
    mkdir one two
    ln -s one current
    before=$(inventory .)
    for start in current current/ .; do
        run -137 safewrite --link=two current --verify='kill -KILL $PPID'
        assert_link current two
        run -7 safewrite --recover --dry-run --exit-code "$start"
        safewrite -q --recover "$start"
        assert_equal "$(inventory .)" "$before"
    done
}

@test "a copy of the tree recovers a link by its text, and one that was switched since stays" {
    mkdir d
    ln -s one d/current
    run -137 safewrite --link=two d/current --verify='kill -KILL $PPID'
    cp -r d copy
    safewrite -q --recover copy
    assert_link copy/current one
    ln -sfn six d/current
    run -6 safewrite --link=ten d/current
    assert_link d/current six
    safewrite -q --recover=discard d
}

@test "the next run removes a link that a kill has left under its temporary name" {
    kill_at renameat2 safewrite --link=one current
    safewrite --link=two current
    assert_entries current
}

@test "under --beneath the text must lead beneath too" {
    mkdir -p top/sub
    ln -s .. top/out
    for text in ../.. ../../x /etc ../out/x missing/../../x "$WORK" /proc/self/cwd/top/x; do
        for option in --dry-run --force; do
            run safewrite --json "$option" --beneath=top --link="$text" top/sub/link
            assert_error not_beneath
        done
    done
    for text in .. ../missing/x ./x "$WORK/top/sub"; do
        safewrite --beneath=top --link="$text" top/sub/link
    done
    run safewrite --json --dry-run -p --beneath=top --link=../../../x top/a/b/link
    assert_error not_beneath
}

@test "nothing is written through a link that the same run makes or replaces" {
    mkdir one two
    run -2 safewrite -p --link=one current --and current/f <<<new
    run -2 safewrite --link=one current --and --remove current/f
    ln -s one current
    run -2 safewrite --link=two current --and current/f <<<new
    assert_equal "$(listing .)" "$(printf '%s\n' 'current l one' 'one d ' 'two d ')"
}

@test "new files come first, then replacements, then links, and removals last" {
    make_file removed && make_file replaced && make_file source
    traced safewrite --remove removed --and --link=x link --and --from=source replaced \
        --and --from=source created
    assert_calls_in_order '^rename.*"created"' '^rename.*"replaced"' '^rename.*"link"' \
        '^rename.*"removed"'
}

@test "--dry-run and --diff show the old text and the new" {
    ln -s one current
    run -7 safewrite --dry-run --diff --exit-code --link=$'two\n--- x' current
    assert_output '# current: symbolic link to one -> symbolic link to two\n--- x
safewrite: current: dry run: it would be linked to two\n--- x'
    assert_link current one
}

@test "a write to a link that is not yet committed waits for it, or recovers it" {
    make_file f && make_file other
    start linker safewrite --force --link=other f --verify="$GATE; false"
    await_gate
    start writer safewrite -q --append f <<<one
    wait_until has_lock_waiters 1
    open_gate
    finish linker
    finish writer
    assert_success
    run -137 safewrite --force --link=other f --verify='kill -KILL $PPID'
    run -6 safewrite --dry-run --append f <<<two
    run safewrite --json --append f <<<two
    assert_warning recovered
    assert_content f old one two
    assert_content other old
}

@test "a rename that is refused is not tried for ever" {
    make_file f
    run inject renameat:error=EACCES safewrite --json --force --link=x f
    assert_error permission_denied
    assert_content f old
}

@test "that holds if the link leads to a directory, and --keep-going leaves out one that is stuck" {
    make_home_file
    mkdir d
    run -137 safewrite --force --link=d f --verify='kill -KILL $PPID'
    safewrite -q f <<<new
    assert_content f new
    make_file g 644 "$ALICE" && make_file h 644 "$ALICE" && ln -s f link
    run -137 safewrite --link=h link --verify='kill -KILL $PPID'
    run -6 as_alice safewrite --keep-going --filter link g -- tr a-z A-Z
    assert_equal "$(cat g h | xargs)" 'OLD old'
    safewrite -q --recover .
}

@test "a user who cannot open the lock of root's link waits for it all the same" {
    make_file_in_closed_directory
    make_file g 644 "$ALICE" && ln -s f link
    start linker safewrite --link=g link --verify="$GATE; false"
    await_gate
    run as_alice safewrite --json --lock-timeout=0.1 link <<<new
    assert_error lock_timeout
    open_gate
    as_alice safewrite link <<<new
    finish linker
    assert_equal "$(cat f g | xargs)" 'new old'
}
