#!/usr/bin/env bats
# Policy files and lists of paths.

load checks

setup() {
    common_setup
    mkdir scripts 'my site'
    make_file key 600
    make_file scripts/a.sh 755
    make_file scripts/b.sh 644
    make_file 'my site/index' 666
    POLICY=$SCRATCH/policy
    cat >"$POLICY" <<EOF
# who may touch what
key          type=file owner=$EUID max-mode=0600
key          user=$ALICE deny=read

"my site"    recursive only-type=file max-mode=o-w exclude=.git
scripts/*.sh min-mode=u+x
EOF
}

# follow LINE...: checks a policy of these lines.
follow() {
    printf '%s\n' "$@" | check --policy=-
}

@test "each line's checks run in order, and say where they come from" {
    run check --policy="$POLICY"
    assert_failure 1
    assert_each '"\(.policy.line) \(.path) \(.name) \(.code)"' \
        '2 key '{type,owner,max-mode}' ok' '3 key deny:read ok' \
        '5 my site/index max-mode mismatch' '6 scripts/a.sh min-mode ok' \
        '6 scripts/b.sh min-mode mismatch'
}

@test "a policy saved on Windows or typed by hand reads the same" {
    local clean change
    run -1 check --policy=- <"$POLICY"
    assert_json '.checks | length == 7'
    clean=$output
    for change in 's/$/\r/' '1s/^/\xef\xbb\xbf/' '2s/^/\xef\xbb\xbf/' 's/   */\t/g' 's/^/  /' \
        's/$/  # a "note/' 's/$/ \t/' 's/[a-z-]*=/\U&/g; s/recursive/Recursive/' \
        's/=file/=File/; s/=read/=READ/' 's/=\([^ ]*\)/="\1"/g'; do
        run check --policy=- < <(sed "$change" "$POLICY")
        assert_output "$clean"
    done
    run check --policy=- < <(head -c -1 "$POLICY")
    assert_output "$clean"
}

@test "options are defaults, which a keyword of the same name replaces" {
    run check --policy=- --user="$BOB" --need=read --optional <<EOF
key
key need=write,exec user=$ALICE
absent type=file
EOF
    assert_each '"\(.name) \(.user.uid)"' "read $BOB" {write,exec}" $ALICE" {read,type}" $BOB"
    assert_fields checks.4.code=ok
}

@test "quotes keep wildcards, spaces, # and quotes literal" {
    touch 'a*' ab '#x' 'q"\z' 'y#z' type=file 'my site/[1].sh' "it's"
    run follow {'"a*"','"#x"','"q\"\\z"','y#z','"type=file"','"my site/["*.sh',"it's"}' type=file'
    assert_success
    assert_each .path 'a*' '#x' 'q"\z' 'y#z' type=file 'my site/[1].sh' "it's"
}

@test "a glob with no match is a missing path, and never matches . or .." {
    run follow '*.conf need=read' 'no/*.conf' 'scripts/.* need=read optional'
    assert_each '"\(.path) \(.status)"' '*.conf error' 'no/*.conf warn'{,} 'scripts/.* ok'
}

@test "a directory that a glob cannot list is an error, and the other matches are checked" {
    require_root
    chmod 700 'my site'
    run as_alice safewrite checkperm --policy=- <<<'*/*.sh type=file'
    assert_failure 1
    assert_each '"\(.name) \(.code)"' 'glob denied' 'type ok'{,}
}

@test "a glob leaves out what is absent, but not what the caller cannot reach" {
    require_root
    mkdir -p home/{a,b,c} closed/inner
    make_file home/a/key 600
    make_file home/b/key 666
    touch home/plain closed/inner/x.key
    chmod 700 home/b closed
    run as_alice safewrite checkperm --policy=- <<<'home/*/key max-mode=0600'
    assert_each '"\(.path) \(.code)"' 'home/a/key ok' 'home/b/key denied'
    mkdir links
    ln -s ../closed/inner links/inner
    run as_alice safewrite checkperm --policy=- <<<'links/*/*.key max-mode=0600'
    assert_check error denied name=glob
}

@test "a glob that ends in a slash matches directories, and no wildcard leads to . or .." {
    mkdir scripts/.hidden
    run follow '*/ type=directory' 'scripts/.*/ type=directory' "$WORK/scripts/.*/*.sh optional secure"
    assert_each .path 'my site/' scripts/ scripts/.hidden/ "$WORK/scripts/.*/*.sh"
}

# assert_refused CAUSE: a policy whose second line is stdin stops before its first is checked.
assert_refused() {
    { echo key && cat; } >"$POLICY"
    run check --policy="$POLICY"
    assert_message 2 "$POLICY:2: .*$1"
}

@test "a mistake is exit 2 with the file, line and cause" {
    assert_refused "unknown keyword 'maxmode'; did you mean 'max-mode'" <<<'key maxmode=600'
    assert_refused "unknown keyword '--need'; did you mean 'need'" <<<'key --need=read'
    assert_refused "unknown keyword 'strict'" <<<'key secure strict'
    assert_refused 'a path with spaces needs double quotes' <<<'my documents need=read'
    assert_refused "unknown user 'no-such-user'" <<<'key user=no-such-user'
    assert_refused "unknown group 'no-such-group'" <<<'key groups=no-such-group'
    assert_refused 'user can be given only once' <<<"key user=$ALICE user=$BOB deny=read"
    assert_refused "'need' needs a value" <<<'key need = read'
    assert_refused "'secure' takes no value" <<<'key secure=no'
    assert_refused "bad --mode '999'" <<<'key mode=999'
    assert_refused 'needs --recursive' <<<'key exclude=x'
    assert_refused 'must start with a path' <<<'need=read'
    assert_refused 'quote is not closed' <<<'"my site need=read'
    assert_refused 'write a backslash as' <<<'"a\b"'
    assert_refused 'path is empty' <<<'"" need=read'
    assert_refused 'straight double quotes' <<<"'key' need=read"
    assert_refused 'straight double quotes' < <(printf '\u201ckey\u201d\n')
    assert_refused 'no-break space' < <(printf 'key\u00a0need=read\n')
    assert_refused 'carriage return' < <(printf 'key\rkey\r')
    assert_refused 'control character 0x1b' < <(printf 'key\033\n')
    assert_refused 'longer than 64 KiB' < <(printf '#%65536s\n' '')
}

@test "UTF-16, an endless file and an unreadable one are refused" {
    for encoding in UTF-16 UTF-16LE UTF-16BE; do
        run check --policy=- < <(iconv -t "$encoding" "$POLICY")
        assert_message 2 '-:1: this is UTF-16'
    done
    run check --policy=/dev/zero
    assert_message 2 'larger than 64 MiB'
    run check key --policy=absent
    assert_message 2 'absent: cannot read: No such file'
    run check --policy=scripts
    assert_message 2 'scripts: cannot read: Is a directory'
}

@test "a line of just 64 KiB is read" {
    run check --policy=- < <(printf '%-65536s\r\n' 'key type=file')
    assert_check ok ok
}

@test "paths come a line each, or NUL-separated" {
    printf '\xef\xbb\xbfkey\r\n\nmy site' >"$SCRATCH/list"
    run check --need=read scripts --paths-from="$SCRATCH/list"
    assert_success
    assert_each .path scripts key 'my site'
    touch $'two\nlines\r'
    run check --need=read -0 --paths-from=- < <(printf 'two\nlines\r\0')
    assert_check ok ok
}

@test "an empty list passes" {
    run check --strict --paths-from=/dev/null
    assert_success
    assert_fields 'checks=[]' status=ok
}

@test "a list that fails half way is exit 2, and the output is whole" {
    run --separate-stderr check --need=read --paths-from=- < <(printf 'key\nkey\0absent\0')
    assert_failure 2
    assert_fields summary.ok=1 status=error
    # shellcheck disable=SC2154  # Set by run.
    assert_regex "$stderr" 'use -0'
    run --separate-stderr check --format=junit --paths-from=scripts
    assert_failure 2
    assert_output --partial '<failure'
    assert_regex "$stderr" 'scripts: cannot read'
}
