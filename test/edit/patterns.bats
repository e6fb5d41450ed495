#!/usr/bin/env bats
# What a pattern means, what is refused, and what it may cost. all.cmake runs this on the builds for
# musl and 32 bits too, whose PCRE2 has no JIT.
# shellcheck disable=SC1003  # Patterns may end in a backslash.

load ../lib/common
load edits

# assert_selects PATTERN MATCHING OTHERS: of these lines, as printf's %b takes them, just the first.
assert_selects() {
    assert_edit "$3$2$3" '' "$3$3" --allow-empty --line="$1"
}

# letters COUNT: one line of that many times a, and then an end that the patterns below almost match.
letters() {
    head -c "$1" /dev/zero | tr '\0' a && echo '=81 0b'
}

@test "the escapes that people type from habit have their usual meaning" {
    assert_edit 'workers=4\n' 'workers=8\n' 'workers=8\n' --line='^workers=\d+'
    assert_selects '^\d' '42\n' 'debug\n'
    assert_selects '^\s+x' ' x\n\tx\n' 'sx\n\nx\n'
    assert_selects '^\w+$' 'a_1\n' 'a-1\n\xe9\n'
    assert_selects '^\D\S\W$' 'ab-\n' '1b-\na -\nabc\n'
    assert_selects 'a\tb' 'a\tb\n' 'atb\n'
    assert_selects '\bport\b' 'a port\nport=1\n' 'export\nports\n'
    assert_selects '\<a\>' 'a\nb a-\n' 'ab\nba\n<ab>\n'
    assert_selects 'a\<|\>a' '' 'a \n a\n'
    assert_selects '^(a)\10$' 'aa0\n' 'a\x08\n'
    assert_selects '^a.*?z' 'az\nabz\n' 'z\n'
}

@test "they have it in brackets too" {
    assert_selects '^[\d.]+$' '1.2\n' 'd\n\\\n'
    assert_selects '^[ \t]+x' '\t x\n' 'tx\n\\x\n'
    assert_selects '^[^\s#]' 'a\ns\n' ' a\n#a\n\n'
    assert_selects '^[\w-]+=' 'a-b_1=\n' 'a.b=\n'
    assert_selects '[\b]' '\x08\n' 'b\n'
    assert_selects '[\\d]' '\\\nd\n' '1\n'
}

@test "what is plain in POSIX stays so, though Perl would read it otherwise" {
    assert_selects '^a{,2}$' '\na\naa\n' 'aaa\na{,2}\n'
    assert_selects 'a)' 'a)\n' 'a\n'
    assert_selects '[]a]' ']\na\n' 'b\n'
    assert_selects '^[^]a]$' 'b\n' ']\na\n'
    assert_selects 'a[\]' 'a\\\n' 'a]\n'
    assert_selects '[[.-.][=a=][:digit:]]' '-\na\n7\n' '.\n=\n[\n'
    assert_selects '\(\|\+\{' '(|+{\n' '(\n'
}

@test "what would change its meaning silently is refused" {
    for pattern in '\x41' '\n' '\A' '\z' '\Qa\E' '\p{L}' '\0' '\`a' "a\\'" 'a\' '\1(a)' '(?i)a' '(?:a)' \
        '(*UTF)a' '*a' '^*' 'a+?' 'a*+' 'a{2}{3}' 'a{' 'a{1, 2}' 'a{2,1}' '[\.]' '[a\-z]' '[\]]' \
        '[\d-z]' '[z-a]' '[:alpha:]' '[[:word:]]' '[[:<:]]' '[[.ab.]]' '[a' '[a-' '(a'; do
        refute_edit 'a\n' 'b\n' 2 usage --line="$pattern"
        assert_reason "bad --line '$pattern': "
    done
    refute_edit 'a\n' 'b\n' 2 usage --line --before='\x41'
    assert_reason 'bad --before'
}

@test "the CR of a line's end is matched by nothing" {
    assert_selects '^a$' 'a\r\n' 'ab\r\n'
    assert_selects 'a.|b\s|c[^x]' '' 'a\r\nb\r\nc\r\n'
}

@test "a pattern that is quadratic or unbounded for regexec gets its answer" {
    seq 40000 | base64 -w0 >f
    printf '\nport=80\n' >>f
    put --line='[A-Za-z_]+=80$' f <<<port=81
    assert_equal "$(tail -n +2 f)" port=81
    assert_edit 'a\n' 'b\n' 'b\n' --line='(|)(\1\1)*'
    assert_selects "$(printf '(%.0s' {1..100})a$(printf ')%.0s' {1..100})" 'a\n' 'b\n'
    refute_edit 'a\n' 'b\n' 2 usage --line="$(printf '(%.0s' {1..50000})"
}

# bats test_tags=all-only
@test "a pattern that is too costly is an error, however the cost comes about" {
    letters 100 >exponential
    letters 2000000 >quadratic
    yes "$(letters 2000)" | head -n 20000 >everywhere
    for case in 'exponential ^(a|aa)+=80' 'quadratic (a*)\1\1=80' 'everywhere (a*)a*\1=80' \
        "exponential ^$(printf 'a?%.0s' {1..60})a{60}=80"; do
        read -r file pattern <<<"$case"
        before=$(sha256_of <"$file")
        run put --line="$pattern" "$file" <<<new
        assert_refusal 2 usage
        assert_reason 'too costly'
        assert_equal "$(sha256_of <"$file")" "$before"
    done
    { echo k= && yes aaaaaaaaaaaaaaaaaa=x | head -n 6000; } >f
    run put --line --after='^(\w+\s?)+=$' f <<<new
    assert_refusal 2 usage
}

# The sanitizers read the clock before the program starts.
# bats test_tags=release-only
@test "a stop signal ends a costly search" {
    letters 100 | tee "$SCRATCH/old" >f
    run traced -e inject=/^clock_gettime:signal=TERM -- safewrite --json --line='^(a|aa)+=80' f <<<new
    assert_fields error.code=interrupted
    assert_equal "$(grep -c '^clock_gettime' "$SCRATCH/trace")" 1
    cmp f "$SCRATCH/old"
}
