#!/usr/bin/env bats
# A check that checks nothing must not pass for one that has checked something.

load checks

assert_nothing_checked() {
    assert_json '[.checks[] | select(.code == "nothing_checked")] |
        length == 1 and .[0].status == $status and (.[0].details | contains($cause))' \
        --arg status "$1" --arg cause "$2"
}

@test "a policy without a rule is a warning, which --strict fails" {
    run check --policy=/dev/null
    assert_check warn nothing_checked path=/dev/null
    run check --strict --policy=- <<<'# f mode=600'
    assert_failure 1
    assert_nothing_checked warn 'blank or a comment'
}

@test "a path with syntax that is not expanded is a warning that names the syntax" {
    local path cause
    while IFS='|' read -r path cause; do
        for keywords in 'optional mode=600' absent deny=read; do
            run check --policy=- <<<"$path $keywords"
            assert_success
            assert_nothing_checked warn "$cause"
        done
    done <<'EOF'
{a,b}.key|braces
*.{pem,key}|braces
~/.ssh/id|~ is not
$HOME/.ssh/id|variables
a,b|comma
EOF
}

@test "a name that really has such characters gives no warning" {
    mkdir 'a,b'
    make_file '{x}'
    run check --strict --optional --type=file '{x}' 'a,b/absent' 'backup~' 'cost$'
    assert_success
}

@test "an --include that looks like a list is a warning, unless it matches" {
    mkdir t
    make_file t/a.pem 600
    run check -R --include='*.pem,*.key' --include='*.pem' --include='*.crt' --mode=600 t
    assert_nothing_checked warn '--include=*.pem,*.key matches nothing in t: a comma'
    make_file t/file,v 600
    run check --strict -R --include='*,v' --mode=600 t
    assert_success
}

@test "--require-match fails a rule, tree, list or policy that selects nothing" {
    mkdir t
    run check --require-match -R --only-type=file --mode=600 t
    assert_check error nothing_checked
    run check --require-match --paths-from=/dev/null
    assert_check error nothing_checked
    run check --require-match --policy=/dev/null
    assert_check error nothing_checked
    run check --policy=- <<<'*.key optional require-match mode=600'
    assert_failure 1
    assert_nothing_checked error 'matches nothing'
}

@test "--require-match accepts a name that is to be absent or created, and one match in many trees" {
    mkdir a b
    make_file b/f
    run check --require-match --policy=- <<<$'*.key absent\nnew need=create\n[ab] recursive include=f type=file'
    assert_success
}

@test "a pattern that ends in a slash matches directories only, at any depth" {
    mkdir -p t/{cache,a/cache,b}
    touch t/{cache,a/cache}/f t/b/cache
    run check -R --all --exclude=cache/ --max-mode=7777 t
    assert_paths t t/a t/b t/b/cache
    run check -R --all --exclude=./cache/ --include=cache/ --max-mode=7777 t
    assert_paths t/a/cache
}

# bats test_tags=release-only
@test "running out of memory is one line and exit 2" {
    yes 'some/long/path/to/a/file/in/a/tree mode=600' | head -n 1000000 >policy
    run bash -c 'ulimit -v 30000; safewrite checkperm --policy=policy'
    assert_message 2 'out of memory'
}
