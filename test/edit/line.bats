#!/usr/bin/env bats
# --line: which line it adds, replaces or removes, and what it refuses.

load ../lib/common
load edits

@test "--line adds a line at the end unless the file has exactly that line" {
    assert_edit 'a\nb\n' 'c\n' 'a\nb\nc\n' --line
    assert_edit 'a\nb\n' 'a\n' 'a\nb\n' --line
    assert_edit 'a\na\n' 'a\n' 'a\na\n' --line
    assert_edit 'ab\n a\na \nA\n' 'a\n' 'ab\n a\na \nA\na\n' --line
    assert_edit 'a\n' 'ab\n' 'a\nab\n' --line
}

@test "--line takes its input as plain text, not as a pattern or a replacement" {
    assert_edit 'abc\n' 'a.c\n' 'abc\na.c\n' --line
    assert_edit 'x=1\n' 'x=& \\1 %s $0\n' 'x=& \\1 %s $0\n' --line='^(x)='
}

@test "--line=ERE replaces the whole of the one line that matches" {
    assert_edit 'a\n#Port 22 # old\nb\n' 'Port 80\n' 'a\nPort 80\nb\n' --line='^#?Port'
    assert_edit 'one\ntwo\n' 'three\n' 'three\ntwo\n' --line='^(on|no)e{1}$'
    assert_edit 'a\n\nb\n' 'c\n' 'a\nc\nb\n' --line='^$'
}

@test "--line=ERE acts as --line when no line matches" {
    assert_edit 'a\n' 'x=1\n' 'a\nx=1\n' --line='^x='
    assert_edit 'b\na\n' 'b\n' 'b\na\n' --line='^x='
}

@test "a pattern never matches across two lines" {
    assert_edit 'a\nb\n' 'c\n' 'a\nb\nc\n' --line='a[[:space:]]b'
    assert_edit 'a\nb\n' 'c\n' 'a\nb\nc\n' --line='a.b|a[^x]b'
}

@test "--line=ERE refuses several matches, and gives their line numbers" {
    refute_edit 'x=1\ny\nx=2\n' 'x=1\n' 3 ambiguous --line='^x='
    assert_reason 'lines: 1, 3;'
    refute_edit "$(seq 1000)" 'x\n' 3 ambiguous --line=.
    assert_reason '19, 20 and more;'
}

@test "the refusal quotes the lines, unless the file is closed to others" {
    refute_edit 'key=one\nkey=two\n' 'key=3\n' 3 ambiguous --line='^key='
    assert_reason "line 1 is 'key=one'; line 2 is 'key=two'"
    chmod 640 f
    refute_edit 'key=one\nkey=two\n' 'key=3\n' 3 ambiguous --line='^key='
    assert_reason 'lines: 1, 2;'
    refute_output --partial key=one
}

@test "of several matches in one section, the only one that is no comment is replaced" {
    assert_edit '#x=1\nx=2\n ; x=3\n' 'x=4\n' '#x=1\nx=4\n ; x=3\n' --line=x=
    refute_edit '#x=1\n#x=2\n' 'x=4\n' 3 ambiguous --line=x=
    refute_edit '#x=1\nx=2\nx=3\n' 'x=4\n' 3 ambiguous --line=x=
    refute_edit '[a]\n#x=1\n[b]\nx=2\n' 'x=4\n' 3 ambiguous --line=x=
    refute_edit '#X no\nMatch User a\nX yes\n' 'X no\n' 3 ambiguous --line='^#?X '
    assert_reason --section
}

@test "lines are found and counted far into a large file" {
    seq 400000 >f
    run put --line='^(7|399999)$' f <<<new
    assert_refusal 3 ambiguous
    assert_reason 'lines: 7, 399999;'
    put --line='^399999$' f <<<new
    put --line --allow-empty f <<<400000
    seq 400000 | sed 's/^399999$/new/' | cmp - f
    put --line='0$' --allow-empty f </dev/null
    seq 400000 | sed 's/^399999$/new/; /0$/d' | cmp - f
}

@test "the last newline of the input is optional, and under --allow-empty a lone newline is an empty line" {
    assert_edit 'a\n' 'b' 'a\nb\n' --line
    assert_edit 'a\n' '\n' 'a\n\n' --line --allow-empty
    assert_edit 'a\nb' '\n' 'a\n\n' --line=b --allow-empty
}

@test "--line refuses several lines of input, and points to --block" {
    refute_edit 'a\n' 'b\nc\n' 4 bad_input --line
    assert_reason --block
    refute_edit 'a\n' 'b\n\n' 4 bad_input --line=a
}

@test "empty input removes every matching line, but only with --allow-empty" {
    refute_edit 'x=1\ny\n' '' 4 empty_input --line='^x='
    assert_reason 'removes the lines that match'
    assert_edit 'x=1\ny\nx=2\nx=3' '' 'y\n' --line='^x=' --allow-empty
    assert_edit 'x=1\n' '' '' --line='^x=' --allow-empty
    assert_edit 'y' '' 'y' --line='^x=' --allow-empty
    assert_edit 'a\n\n' '' 'a\n\n' --line --allow-empty
}

@test "removing a line from a missing file creates nothing" {
    run put --line=x --allow-empty f </dev/null
    assert_ok action=unchanged
    run put --line=x --allow-empty --parents a/b/f </dev/null
    assert_ok action=unchanged
    assert_entries
}

@test "patterns match bytes, whatever the locale" {
    for locale in C C.UTF-8; do
        LC_ALL=$locale assert_edit 'é\nz\n' 'new\n' 'new\nz\n' --line='^..$'
        LC_ALL=$locale assert_edit '\xe9\n' 'new\n' 'new\n' --line='^.$'
    done
}

@test "a line of 16 MiB is text, and a longer one is not" {
    long_line() {
        head -c $((16 * 1024 * 1024 + $1)) /dev/zero | tr '\0' x
    }
    { echo a && long_line 0 && printf '\r\nb\n'; } >f
    run put --line='^x' f <<<new
    assert_ok
    assert_bytes f 'a\nnew\r\nb\n'
    for excess in 1 100; do
        { echo a && long_line "$excess" && echo; } >f
        run put --line f <<<new
        assert_refusal 3 not_text
        assert_reason '16 MiB'
    done
    run put --line g < <(long_line 1)
    assert_refusal 4 bad_input
}

@test "--line takes its line from --from or --exec too" {
    make_file f
    put --line --from=<(echo one) f
    put --line --exec f -- echo two
    run put --line --exec f -- sh -c 'echo three; false'
    assert_error command_failed
    assert_content f old one two
}

@test "--input-sha256 and --max-size judge the line, and --if-match and sha256 the file" {
    seq 100 >f
    run put --line --max-size=4 --input-sha256="$(sha256_of <<<new)" \
        --if-match="$(sha256_of <f)" f <<<new
    assert_ok "sha256=$({ seq 100 && echo new; } | sha256_of)"
}

@test "--line obeys --must-exist, --no-clobber and --if-missing" {
    run put --line --must-exist f <<<new
    assert_error target_missing
    refute_edit 'a\n' 'b\n' 3 exists --line --no-clobber
    assert_edit 'a\n' 'b\n' 'a\n' --line --if-missing
}

@test "--line needs to read the file, but not to write one that has the line" {
    make_home_file 444
    run as_alice safewrite --json --line f <<<old
    assert_ok action=unchanged
    run as_alice safewrite --json --line f <<<new
    assert_error permission_denied
    chmod 200 f
    run as_alice safewrite --json --line f <<<new
    assert_error permission_denied
    assert_content f old
}

@test "--line and --block refuse a target that has no content to edit" {
    mkfifo fifo
    for option in --line --block=b; do
        for target in - /dev/null; do
            run safewrite "$option" "$target" <<<new
            assert_message 2 "${option%=*}"
        done
        run put "$option" --special=replace fifo <<<new
        assert_error not_regular
    done
    assert_fifo_exists fifo
}

@test "a bad pattern, a second target or a conflicting option is a usage error" {
    make_file f
    mkdir tree && make_file tree/a
    for words in '--line=( f' '--line= f' '--line f g' '--line --line=a f' '--line -a f' \
        '--line --block=b f' '--line --filter f -- cat' '--line --from=tree g' \
        '--line --recover f'; do
        read -ra arguments <<<"$words"
        run put "${arguments[@]}" <<<new
        assert_error usage
    done
    assert_content f old
    assert_entries f tree
}
