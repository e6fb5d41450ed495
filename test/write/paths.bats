#!/usr/bin/env bats
# Odd names, long paths, mounts and things that are not where they should be.
# filesystems: ext4 tmpfs

load ../lib/common

# Creates, replaces and overwrites the target.
assert_writable() {
    safewrite -- "$1" <<<one
    safewrite --validate='test -s "$1"' --verify=true -- "$1" <<<two
    safewrite --strategy=inplace -- "$1" <<<three
    assert_equal "$(cat -- "$1")" three
}

@test "files with odd names are written" {
    for name in ' ' 'a b' $'line\nbreak' $'\xff\xfe' -rf --json '*' '$(x)' .a ... é.é 'a\b'; do
        assert_writable "$name"
    done
}

@test "checkperm is a file name anywhere but first" {
    assert_writable checkperm
    safewrite -q checkperm <<<new
    assert_content checkperm new
}

@test "a 255-byte name is written, with and without a long extension" {
    assert_writable "$(printf %0255d 0)"
    assert_writable "a.$(printf %0253d 0)"
}

@test "a 256-byte name is refused, and so is a path beyond PATH_MAX" {
    run safewrite --json "$(printf %0256d 0)" <<<new
    assert_error io_error error.errno=ENAMETOOLONG
    run safewrite --json --parents "$(printf 'a/%.0s' {1..2048})f" <<<new
    assert_error io_error error.errno=ENAMETOOLONG
    assert_entries
}

@test "a path near PATH_MAX is written" {
    directory=$(printf '%0254d/' {1..16})
    mkdir -p "$directory"
    path=${directory}fifteen-letters
    assert_equal "${#path}" 4095
    for strategy in auto auto inplace; do
        safewrite --strategy="$strategy" "$path" <<<"$strategy"
        assert_content "$path" "$strategy"
    done
}

@test "a file is written in a current directory deeper than PATH_MAX" {
    for _ in {1..20}; do
        mkdir "$(printf %0250d 0)" && cd "$(printf %0250d 0)"
    done
    assert_writable f
}

@test "absolute paths, doubled slashes, dots and dot-dots lead to the right file" {
    mkdir -p a/b
    for path in "$WORK/f" "/..$WORK//f" ./a/./b/../../f; do
        safewrite "$path" <<<"$path"
        assert_content f "$path"
    done
}

@test "a directory is not_regular, however it is spelt" {
    mkdir d
    for path in d d/ d/. . .. /; do
        run safewrite --json "$path" <<<new
        assert_error not_regular
    done
    run safewrite --special=replace --force d <<<new
    assert_message 1 directory
    assert_dir_exists d
}

@test "a trailing slash never names a file" {
    make_file f
    for path in f/ missing/ f/.; do
        run safewrite "$path" <<<new
        assert_message 1 ''
    done
    assert_content f old
    assert_entries f
}

@test "a missing parent is named" {
    run safewrite --json a/b/f <<<new
    assert_error parent_missing error.errno=ENOENT
    run safewrite a/b/f <<<new
    assert_message 1 --parents
    run safewrite --json a/../f <<<new
    assert_error parent_missing
    assert_entries
}

@test "a file in place of a directory is ENOTDIR" {
    make_file f
    run safewrite --json f/g <<<new
    assert_failure 1
    assert_fields error.errno=ENOTDIR
    assert_content f old
}

@test "a current directory that has been removed is parent_missing" {
    mkdir gone && cd gone && rmdir ../gone
    run safewrite --json f <<<new
    assert_error parent_missing
}

@test "a bind-mounted file is written in place, and its source changes too" {
    require_root
    make_file f && make_file source 640 "$ALICE:$TEAM"
    bind_mount source f
    before=$(identity_of f)
    run safewrite --json f <<<new
    assert_ok strategy=inplace reason=mountpoint
    assert_content source new
    assert_identity f "$before"
    mountpoint -q f
}

@test "a file mounted into a read-only directory, as in a container, is written in place" {
    require_root
    mkdir image etc && make_file image/hosts && make_file "$SCRATCH/hosts"
    bind_mount image etc ro
    bind_mount "$SCRATCH/hosts" etc/hosts
    run safewrite --json etc/hosts <<<new
    assert_ok strategy=inplace reason=mountpoint
    assert_content "$SCRATCH/hosts" new
}

@test "a running program is replaced atomically, and cannot be written in place" {
    cp "$(command -v sleep)" f
    before=$(identity_of f)
    start program ./f 600
    wait_until test "/proc/$(pid_of program)/exe" -ef f
    run safewrite --json --strategy=inplace f <<<new
    assert_failure 1
    assert_fields error.errno=ETXTBSY
    run safewrite --json f <<<new
    assert_ok strategy=atomic
    assert_content f new
    assert_identity f "$before"
    refute is_gone "$(pid_of program)"
}

@test "a FUSE mount without chmod, chown or O_TMPFILE is written to" {
    enter_filesystem fuse
    safewrite f <<<one
    assert_content f one
    make_file "$BACKING/g" 640 "$ALICE:$TEAM"
    safewrite g <<<two
    assert_content g two
    assert_stat "$BACKING/g" '%a %u:%g' "640 $ALICE:$TEAM"
    wait_until assert_entries f g
}

@test "a hard-linked file can be sorted into itself by a slow producer" {
    printf '%s\n' c a b >f
    ln f link
    start_fed writer safewrite f
    feed 0
    sort f >&7
    end_input
    finish writer
    assert_silent_success
    assert_content link 0 a b c
}
