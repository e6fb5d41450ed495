#!/usr/bin/env bats
# --parents.

load ../lib/common

@test "directories are made as mkdir -p makes them" {
    setfacl -d -m "u:$BOB:rx" .
    with_umask 027 mkdir -p reference/b
    run with_umask 027 safewrite --json --parents a/b/f <<<new
    assert_ok action=created
    assert_content a/b/f new
    assert_identity a "$(identity_of reference)"
    assert_identity a/b "$(identity_of reference/b)"
}

@test "the umask applies to new directories, and --mode does not" {
    with_umask 027 safewrite -p --mode=600 a//./b/f <<<new
    assert_stat a/b %a 750
    assert_stat a/b/f %a 600
}

@test "--owner owns the new directories, and not those that were there" {
    require_root
    mkdir a
    safewrite -p --owner="$ALICE:$TEAM" a/b/c/f <<<new
    assert_equal "$(stat -c %u:%g a a/b a/b/c a/b/c/f | uniq)" "0:0"$'\n'"$ALICE:$TEAM"
}

@test "each new directory is synced into its parent" {
    traced safewrite -p a/b/f <<<new
    assert_calls_in_order '^mkdirat.*"a"' "^fsync\([0-9]+<$WORK>"
    assert_calls_in_order '^mkdirat.*"b"' "^fsync\([0-9]+<$WORK/a>"
    assert_calls_in_order '^renameat' "^fsync\([0-9]+<$WORK/a/b>"
}

@test "a write that fails leaves no new directory behind, and removes none that was there" {
    mkdir a
    for option in --max-size=1 --validate=false --verify=false --must-exist; do
        run safewrite -p "$option" a/b/c/f <<<new
        assert_regex "$status" '^[34]$'
        assert_equal "$(find a)" a
    done
    run -4 safewrite -p --exec a/b/c/f -- false
    run -4 safewrite -p --filter a/b/c/f -- false
    run -1 safewrite -p "a/b/$(printf %0256d 0)/f" <<<new
    run -1 inject mkdirat:error=ENOSPC:when=2 safewrite -p a/b/c/f <<<new
    assert_equal "$(find a)" a
}

@test "an owner that cannot be set leaves no new directory behind" {
    make_home_file
    run as_alice safewrite --json -p --owner="$BOB" a/b/f <<<new
    assert_error permission_denied
    assert_entries f
}

@test "a directory that may not be made is permission_denied" {
    require_root
    run as_alice safewrite --json -p a/f <<<new
    assert_error permission_denied
}

@test "the directories at the end of a dangling link are made" {
    ln -s a/b/real f
    safewrite -p f <<<new
    assert_content a/b/real new
}

@test "a file in the way is not replaced" {
    make_file a
    run safewrite -p a/b/f <<<new
    assert_message 1 'directory'
    assert_content a old
}

@test "racing writers share the directories" {
    seq 20 | xargs -P 20 -I{} safewrite -p --exec a/b/c/{} -- echo {}
    assert_equal "$(cat a/b/c/* | sort -n)" "$(seq 20)"
}
