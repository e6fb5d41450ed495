#!/usr/bin/env bats
# With the newer system calls refused, as by an old kernel or a container, the promise holds.

load ../lib/common

CALLS=(statx faccessat2 renameat2 copy_file_range O_TMPFILE)

# on_older_systems FUNCTION: calls it with each call refused, and all, in a directory of its own.
# It finds the prefix for its commands in $OLDER.
on_older_systems() {
    local errno calls all=${CALLS[*]}
    for errno in ENOSYS EPERM; do
        for calls in "${CALLS[@]}" "${all// /,}"; do
            echo "$calls: $errno"
            # No run makes every one of the calls, but each must make some.
            OLDER=(refuse "$errno" "$calls")
            [[ $calls == *,* ]] || OLDER=(refuse --if-made "$errno" "$calls")
            mkdir "$WORK/$errno-$calls" && cd "$WORK/$errno-$calls" || return
            "$1"
            assert_no_litter
        done
    done
}

@test "an older system creates, replaces, overwrites, appends and backs up" {
    check() {
        make_versions 300000 400000
        chmod 640 f
        setfacl -m "u:$BOB:r" f
        chattr +d f
        before=$(identity_of f)
        run "${OLDER[@]}" safewrite --json --backup f <"$NEW"
        assert_ok strategy=atomic
        cmp f "$NEW"
        cmp f~ "$OLD"
        "${OLDER[@]}" safewrite --strategy=inplace f <"$OLD"
        "${OLDER[@]}" safewrite --append --validate='grep -q new' f <"$NEW"
        cmp f <(cat "$OLD" "$NEW")
        assert_identity f "$before"
        "${OLDER[@]}" safewrite --parents --no-clobber a/g <"$NEW"
        cmp a/g "$NEW"
        assert_stat a/g '%a %h' '644 1'
    }
    on_older_systems check
}

@test "an older system rolls back and recovers" {
    check() {
        interrupt_write "${OLDER[@]}"
        "${OLDER[@]}" safewrite -q --recover f
        for strategy in atomic inplace; do
            run "${OLDER[@]}" safewrite --strategy="$strategy" --verify=false f <"$NEW"
            assert_failure 4
            cmp f "$OLD"
        done
    }
    on_older_systems check
}

@test "without openat2, a mirror still reaches nested files, and follows no link below its target" {
    mkdir -p source/a/b target/a/b elsewhere
    echo new >source/a/b/f
    make_file target/a/b/f
    refuse ENOSYS openat2 safewrite --delete --from=source target
    assert_content target/a/b/f new
    mv target/a/b elsewhere && ln -s ../../elsewhere/b target/a/b
    echo newer >source/a/b/f
    run -1 refuse --if-made ENOSYS openat2 safewrite --delete --from=source target
    assert_content elsewhere/b/f new
}

@test "an undo copy is read alike with and without statx" {
    interrupt_write refuse ENOSYS statx
    safewrite --recover f
    cmp f "$OLD"
    interrupt_write
    refuse ENOSYS statx safewrite --recover f
    cmp f "$OLD"
}

@test "permissions are still honoured" {
    check() {
        make_home_file 444
        run as_alice "${OLDER[@]}" safewrite --json f <<<new
        assert_error permission_denied
        make_team_file
        run as_bob_in_team "${OLDER[@]}" safewrite --json f <<<new
        assert_ok strategy=inplace reason=owner
        chattr +a f
        run "${OLDER[@]}" safewrite --json f <<<newer
        assert_error permission_denied
        chattr -a f
    }
    require_root
    on_older_systems check
}

@test "a bind mount from the same file system is still seen" {
    check() {
        make_file f && make_file source
        bind_mount source f
        run "${OLDER[@]}" safewrite --json f <<<new
        assert_ok strategy=inplace reason=mountpoint
        assert_content source new
    }
    require_root
    on_older_systems check
}

@test "--no-clobber still loses a race cleanly" {
    check() {
        pause_after fsync "${OLDER[@]}" safewrite --json --no-clobber f <<<new
        make_file f
        resume
        assert_error exists
        assert_content f old
    }
    on_older_systems check
}

@test "a file system without hard links or O_TMPFILE is written atomically, and rolled back" {
    for action in created replaced; do
        run refuse EPERM linkat,O_TMPFILE safewrite --json f <<<"$action"
        assert_ok "action=$action" strategy=atomic
        assert_content f "$action"
    done
    run refuse EPERM linkat,O_TMPFILE safewrite --json --verify=false f <<<rejected
    assert_error verification_failed
    assert_content f replaced
}

# bats test_tags=release-only
@test "without /proc, an ACL is neither overlooked nor turned into group rights" {
    make_team_file
    setfacl -m "u:$BOB:r" f
    run without_proc "${AS_BOB_IN_TEAM[@]}" refuse ENOSYS faccessat2 \
        safewrite --json --strategy=rename f <<<new
    assert_error permission_denied

    setfacl --set "u::rw,u:4103:rw,g::-,o::-" f
    without_proc "${AS_BOB_IN_TEAM[@]}" safewrite -q --force --strategy=rename f <<<new
    assert_stat f %a 600
}

# bats test_tags=release-only
@test "without /proc, a stranger's file in a shared sticky directory gets nothing" {
    require_root
    make_directory shared 1777
    make_file shared/f 666 "$BOB"
    run without_proc safewrite --json --mode=600 shared/f <<<secret
    assert_error permission_denied
    assert_content shared/f old
}

# bats test_tags=release-only
@test "without /proc or statx, a bind mount is still written in place" {
    require_root
    make_file f && make_file source
    bind_mount source f
    run without_proc refuse ENOSYS statx safewrite --verbose f <<<one
    assert_output --partial "saved the undo copy $SAFEWRITE_STATE_DIR/"
    run without_proc refuse EPERM statx,name_to_handle_at safewrite --json --verify=true f <<<two
    assert_ok strategy=inplace reason=mountpoint
    assert_content source two
}

# bats test_tags=release-only
@test "without /proc, files are created, replaced and appended to, and keep their identity" {
    make_home_file 640
    setfattr -n user.note -v kept f
    before=$(identity_of f)
    for user in 0 "$ALICE"; do
        without_proc setpriv --reuid="$user" --regid="$user" --clear-groups sh -ec '
                echo one | safewrite f
                echo two | safewrite --append f
                echo new | safewrite "$0"' "new-$user"
        assert_content f one two
        assert_content "new-$user" new
        assert_identity f "$before"
    done
}
