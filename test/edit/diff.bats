#!/usr/bin/env bats
# --diff: what it prints, when, and that patch applies it.

load ../lib/common
load edits

OLD_TO_NEW=$'--- f\n+++ f\n@@ -1 +1 @@\n-old\n+new'

@test "--diff prints a unified diff on stdout, and the write takes place" {
    make_file f
    safewrite --diff f <<<new >out 2>log
    assert_content out "$OLD_TO_NEW"
    assert_file_empty log
    assert_content f new
}

@test "--diff prints nothing when nothing differs" {
    make_file f
    run safewrite --diff f <<<old
    assert_silent_success
    run put --diff -C f <<<old
    assert_ok action=unchanged diff=
}

@test "under --json the diff is a key, which is there only with --diff" {
    make_file f
    run put --diff f <<<new
    assert_json '.diff == $diff + "\n"' --arg diff "$OLD_TO_NEW"
    run put f <<<newer
    assert_json 'has("diff") | not'
}

@test "under --json a diff that is not UTF-8 comes in base64 too" {
    printf 'caf\xe9\n' | tee f >copy
    put --diff f <<<new | jq -r .diff_base64 | base64 -d | patch copy
    assert_content copy new
}

@test "--diff shows content that is rejected" {
    make_file f
    for option in --validate=false --verify=false --min-size=5; do
        run -4 --separate-stderr safewrite --diff "$option" f <<<new
        assert_output "$OLD_TO_NEW"
        run -4 put --diff "$option" f <<<new
        assert_json '.diff == $diff + "\n"' --arg diff "$OLD_TO_NEW"
    done
    run -4 --separate-stderr safewrite --diff f </dev/null
    assert_line -- -old
    assert_content f old
}

@test "patch creates a new file from the diff, and empties an emptied one" {
    safewrite --diff --dry-run -q --parents a/b/f <<<new >"$SCRATCH/diff"
    assert_entries
    patch -p0 <"$SCRATCH/diff"
    assert_content a/b/f new
    safewrite --diff --dry-run -q --allow-empty a/b/f </dev/null | patch -p0
    assert_bytes a/b/f ''
}

@test "the diff of an append continues a last line that has no newline" {
    printf 'a\nb' >f
    safewrite --diff --dry-run -q --append f <<<c | patch -p0
    assert_content f a bc
    safewrite --diff --dry-run -q --append g <<<new | patch -p0
    assert_content g new
}

@test "patch finds a file by its name in the diff, however odd" {
    for name in 'a b' ' a' 'a ' 'a  b c' $'a\tb' $'a\r' 'a"b' '"a"' 'a\b' "a'b" -a --help \
        é $'\xe9' $'\e[1m' '$(a)' 'a 2020-01-01 00:00:00' '#a'; do
        safewrite --diff --dry-run -q -- "$name" <<<old | patch --batch -p0
        assert_content "./$name" old
        safewrite --diff --dry-run -q -- "$name" <<<new | patch --batch -p0
        assert_content "./$name" new
        rm -- "$name"
        assert_entries
    done

    # From version 2.8 on, patch reads a file with a newline in its name, but writes none.
    safewrite --diff --dry-run -q $'a\nb' <<<old | patch --batch -p0 --output=created
    assert_content created old
    mv created $'a\nb'
    safewrite --diff --dry-run -q $'a\nb' <<<new | patch --batch -p0 --output=changed
    assert_content changed new
}

@test "a change of mode or owner gets a line, which patch passes over" {
    require_root
    make_file f 644
    run safewrite --diff --mode=600 f <<<old
    assert_output '# f: mode 0644 -> 0600'
    run safewrite --diff --dry-run -q --mode=g+r --owner="$ALICE:$TEAM" f <<<new
    assert_output "# f: mode 0600 -> 0640
# f: owner 0:0 -> $ALICE:$TEAM
$OLD_TO_NEW"
    patch -p0 <<<"$output"
    assert_content f new
}

@test "a new empty file gets a line, and a name in such a line cannot forge a diff" {
    run safewrite --diff --allow-empty $'a\n--- b' </dev/null
    assert_success
    assert_output --regexp '^# a.*: new empty file$'
    assert_equal "${#lines[@]}" 1
}

@test "--diff says that binary files differ, and does not print them" {
    printf 'a\0b' >f
    run safewrite --diff f <<<new
    assert_success
    assert_output 'Binary files f and f differ'
}

@test "the diffs of a set come in the order of its members, whatever --jobs is" {
    for name in {1..12}; do seq $((13 - name))000 >"$name"; done
    safewrite --diff --dry-run -q --filter {1..12} -- sed 1d >"$SCRATCH/one"
    safewrite --diff --jobs=4 --filter {1..12} -- sed 1d | cmp - "$SCRATCH/one"
    assert_equal "$(sed -n 's/^+++ //p' "$SCRATCH/one")" "$(seq 12)"
}

@test "the diff of --from=DIR turns the old tree into the new" {
    mkdir -p source/sub target
    echo new | tee source/{changed,same,sub/added} >target/same
    make_file target/changed
    safewrite --diff --dry-run -q -C --from=source target | patch -p0
    diff -r source target
}

@test "the diff is made under the lock" {
    make_file f
    mkdir bin
    printf '#!/bin/sh\nflock -n f true || echo locked >seen\nexec %s "$@"\n' \
        "$(type -P diff)" >bin/diff
    chmod +x bin/diff
    PATH=$WORK/bin:$PATH run safewrite --diff f <<<new
    assert_output "$OLD_TO_NEW"
    assert_content seen locked
}

@test "a reader that is slow to take the diff holds up no other write" {
    seq 100000 >f
    mkfifo "$SCRATCH/pager"
    exec 7<>"$SCRATCH/pager"
    start writer sh -c 'exec safewrite --diff f >"$SCRATCH/pager"' <<<new
    read -r -t 60 -u 7 first
    assert_equal "$first" '--- f'
    safewrite --lock-timeout=0 --line f <<<other
    assert_content f new other
    refute is_gone "$(pid_of writer)"
    timeout 60 grep -qx +new <&7
    finish writer
    assert_success
}

@test "a reader that leaves early does not undo or fail the write" {
    seq 100000 >f
    safewrite --diff f <<<new | true
    assert_equal "${PIPESTATUS[0]}" 0
    assert_content f new
}

@test "where diff is not installed, --diff says so and nothing is written" {
    make_file f
    for target in f missing; do
        run env PATH=/nonexistent "$(type -P safewrite)" --diff --backup "$target" <<<new
        assert_message 1 'diff program, which is not installed'
    done
    assert_content f old
    assert_entries f
}

# bats test_tags=release-only
@test "where /proc is not mounted, --diff says so and nothing is written" {
    require_root
    make_file f
    run without_proc safewrite --diff f <<<new
    assert_message 1 'needs /proc'
    assert_content f old
}

@test "--diff reveals nothing of a file that the caller may not read" {
    make_home_file 200
    run as_alice safewrite --json --diff f <<<new
    assert_error permission_denied diff=
    assert_content f old
}

@test "--diff works for a user who cannot write the directory, whatever the umask" {
    make_file_in_closed_directory
    run with_umask 777 as_alice safewrite --diff f <<<new
    assert_output "$OLD_TO_NEW"
    run with_umask 777 as_alice safewrite --diff --append f <<<more
    assert_line +more
    assert_content f new more
}

@test "--diff works with stdin and stderr closed" {
    make_file f
    run sh -c 'safewrite --diff --exec f -- echo new <&- 2>&-'
    assert_success
    assert_output "$OLD_TO_NEW"
}

# bats test_tags=all-only
@test "patch and git apply take the diff of an absolute path, a link, and a path with dots" {
    mkdir -p d/e && ln -s d/f link && ln -s d linked && git init -q
    for target in "$WORK/d/f" link linked/f ./d/f d/e/../f d//f; do
        for apply in 'patch --batch -p0' 'git apply -p0'; do
            make_file d/f
            safewrite --diff --dry-run -q "$target" <<<new | $apply
            assert_content d/f new
        done
    done
}

@test "the diff of a file outside the current directory applies from /" {
    mkdir here && make_file f && cd here
    safewrite --diff --dry-run -q ../f <<<new | patch --batch -d / -p0
    assert_content ../f new
}
