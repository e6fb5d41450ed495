#!/usr/bin/env bats
# --beneath: the file that is written lies under the directory, or nothing is written.

load ../lib/common

setup() {
    common_setup
    mkdir -p jail/sub jailbreak outside
    make_file outside/f
}

assert_outside_untouched() {
    assert_content outside/f old
    assert_equal "$(find outside jailbreak -mindepth 1)" outside/f
}

@test "paths that end under the directory are written" {
    ln -s "$WORK/jail/sub" jail/absolute && ln -s jail alias
    for path in jail/f jail/sub/f "$WORK/jail/f" jail/absolute/f outside/../jail/f alias/f; do
        for directory in jail "$WORK/jail/" alias /; do
            safewrite --beneath="$directory" "$path" <<<"$path $directory"
            assert_content "$path" "$path $directory"
        done
    done
}

@test "paths that end elsewhere are refused" {
    ln -s ../outside jail/directory && ln -s ../outside/f jail/file
    ln -s ../outside/g jail/dangling
    for path in outside/f jail/../outside/f jailbreak/f jail/{directory/f,file,dangling}; do
        run safewrite --json --beneath=jail "$path" <<<new
        assert_error not_beneath
    done
    assert_outside_untouched
}

@test "--parents makes directories inside, and none outside" {
    safewrite --beneath=jail -p jail/a/b/f <<<new
    assert_content jail/a/b/f new
    for path in outside/a/f jail/c/../../outside/a/f; do
        run -1 safewrite --beneath=jail -p "$path" <<<new
    done
    assert_outside_untouched
    assert_not_exists jail/c
}

@test "a stream is not beneath anything" {
    run safewrite --json --beneath=jail /dev/fd/5 <<<new 5>>outside/f
    assert_failure
    assert_outside_untouched
}

@test "a directory that is missing, or a file, is an error" {
    for directory in missing outside/f; do
        run safewrite --beneath="$directory" outside/f <<<new
        assert_failure
        assert_output --partial "$directory"
    done
    assert_outside_untouched
}

@test "a mount below the directory counts as beneath it" {
    require_root
    mount_filesystem tmpfs jail/sub
    safewrite --beneath=jail jail/sub/f <<<new
    assert_content jail/sub/f new
}

@test "a directory swapped for a link while the input is read is not followed out" {
    make_file jail/sub/f
    start_fed writer safewrite --beneath=jail jail/sub/f
    feed new
    mv jail/sub jail/moved && ln -s ../outside jail/sub
    end_input
    finish writer
    assert_regex "$status" '^[013]$'
    assert_outside_untouched
}

@test "a directory moved out while the input is read is not written to" {
    make_file jail/sub/f
    start_fed writer safewrite --json --beneath=jail jail/sub/f
    feed new
    mv jail/sub escaped
    end_input
    finish writer
    assert_failure
    assert_content escaped/f old
}

@test "a file with other hard links is refused, unless a strategy is named" {
    mkdir fence && make_file store && ln store fence/f
    for option in --strategy=auto --append --dry-run; do
        run put "$option" --beneath=fence fence/f <<<new
        assert_error not_beneath
    done
    run put --strategy=inplace --beneath=fence fence/f <<<both
    assert_ok
    run put --strategy=rename --beneath=fence fence/f <<<one
    assert_warning identity_changed
    assert_content store both
}
