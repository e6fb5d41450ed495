#!/usr/bin/env bats
# What is printed, where, and what never is.

load ../lib/common

KEYS='["schema","status","path","action","strategy","reason","bytes","durable","file","warnings",
       "error"]'

# Runs a shell command with a terminal for its output.
on_terminal() {
    script -qec "$1" /dev/null
}

@test "a success has every key, and no other" {
    make_file f 640
    run safewrite --json f <<<new
    assert_equal "${#lines[@]}" 1
    assert_json '. == {schema: 1, status: "ok", path: "f", action: "replaced", strategy: "atomic",
        reason: null, bytes: 4, durable: true, file: {mode: "0640", uid: $uid, gid: $gid},
        warnings: [], error: null}' --argjson uid "$(id -u)" --argjson gid "$(id -g)"
}

@test "a failure has every key" {
    run safewrite --json missing/f <<<new
    assert_equal "${#lines[@]}" 1
    assert_error parent_missing schema=1 path=missing/f action=none strategy=null reason=null \
        bytes=0 durable=false file=null 'warnings=[]' error.errno=ENOENT
    assert_json "keys == ($KEYS | sort)"
    assert_json '.error | keys == ["code", "errno", "hint", "message"] and .message != ""'
}

@test "a warning has a code and a message" {
    make_file f && ln f link
    run safewrite --json --strategy=rename f <<<new
    assert_json '.warnings[0] | keys == ["code", "message"] and .message != ""'
}

@test "--json keeps stderr silent, even with --verbose and --progress" {
    run safewrite --json --verbose --progress f <<<new
    assert_ok
}

@test "names are escaped in JSON" {
    name=$'"\\\n\t\r\b\f\001\037\177 é € 😀'
    run safewrite --json "$name" <<<new
    assert_json '.path == $name and (has("path_base64") | not)' --arg name "$name"
}

@test "a name that is not UTF-8 has its exact bytes in a twin key" {
    # A stray byte, a cut sequence, an overlong one, a surrogate and one beyond U+10FFFF.
    for name in $'a\xffb' $'ab\xe2\x82' $'\xc0\xaf' $'\xed\xa0\x80x' $'\xf4\x90\x80\x80'; do
        for path in "$name" "missing/$name"; do
            run safewrite --json "$path" <<<new
            assert_json '(.path | contains("\ufffd")) and .path_base64 == $exact' \
                --arg exact "$(printf %s "$path" | base64)"
            run -1 grep -axv '.*' <<<"$output"
        done
    done
}

@test "a resolved path and a backup that are not UTF-8 have their exact bytes in twin keys" {
    make_file $'\xff' && ln -s $'\xff' f
    run safewrite --json --backup f <<<new
    assert_json 'has("resolved_base64") and has("backup_base64") and (has("path_base64") | not)'
}

@test "a failure is one line on stderr: path, cause and the state of the target" {
    make_file f
    run -4 --separate-stderr safewrite f </dev/null
    assert_output ''
    run safewrite f </dev/null
    assert_message 4 'f: .*empty.*; .*--allow-empty'
}

@test "control characters in names are escaped, and other text is not" {
    run safewrite $'é\n\e[31m\x9b\xc2\x9b\x7f/f' <<<new
    assert_message 1 é
    run -1 env LC_ALL=C grep -P '[\x00-\x1f\x7f\x9b]' <<<"$output"
}

@test "a warning goes to stderr, unless --quiet" {
    make_file f && ln f link
    run safewrite --strategy=rename f <<<new
    assert_success
    assert_output --regexp '^safewrite: f: .*link'
    ln -f f link
    run safewrite --strategy=rename --quiet f <<<new
    assert_silent_success
}

@test "--quiet does not hide errors" {
    run safewrite -q f </dev/null
    assert_message 4 empty
}

@test "--verbose explains on stderr" {
    make_file f && ln f link
    assert_equal "$(safewrite --verbose f <<<new 2>log)" ''
    assert_file_contains log 'in place'
    assert_file_contains log link
    for option in --append --backup --dry-run -C --if-missing --verify=true --recover; do
        run safewrite -v "$option" f <<<new
        assert_success
        assert_output
    done
}

@test "--progress shows bytes and rate on stderr, unless --quiet" {
    pattern new 3000000 | safewrite --progress f 2>log
    assert_file_contains log 'B/s'
    run safewrite --progress --quiet f < <(pattern new 3000000)
    assert_silent_success
}

@test "progress comes by itself only on a terminal, for a long and large write" {
    slow='{ head -c 17M /dev/zero; sleep 2.5; head -c 1M /dev/zero; } | safewrite'
    start piped sh -c "$slow piped"
    start small on_terminal '{ echo a; sleep 2.5; echo b; } | safewrite small'
    run on_terminal "$slow f"
    assert_output --partial B/s
    finish piped
    assert_silent_success
    finish small
    assert_silent_success
}

@test "closed stdin is an error, even with --allow-empty" {
    make_file f
    run sh -c 'safewrite --json --allow-empty f <&-'
    assert_error input_failed
    run sh -c 'safewrite f <&-'
    assert_message 1 'closed'
    assert_content f old
}

@test "with stdout and stderr closed no message lands in the target" {
    for strategy in auto atomic inplace; do
        for option in --verbose --json --progress '--verify=echo noise || true'; do
            safewrite --strategy="$strategy" "$option" f <<<"$strategy $option" >&- 2>&-
            assert_content f "$strategy $option"
        done
    done
}
