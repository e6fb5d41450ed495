#!/usr/bin/env bats
# The formats, and the command line.

load checks

# Every character that some format would have to escape, and a byte that is not UTF-8.
ODD=$'a\xff\n::error::<&"\'\\%,\033[1m\xef\xbf\xbf é'

on_terminal() {
    script --quiet --return --command "$*" /dev/null
}

@test "JSON is one line, or indented on a terminal; jsonl is a check a line" {
    make_file f
    run check --format=text --json f
    assert_equal "${#lines[@]}" 1
    local whole=$output
    run on_terminal safewrite checkperm f
    assert_line --index 1 $'  "schema": 1,\r'
    run check --format=jsonl f
    assert_equal "${#lines[@]}" 2
    assert_output "$(jq -c '.checks[]' <<<"$whole")"
}

@test "a uid with no name and a path that is not UTF-8 give valid JSON with the exact bytes" {
    require_root
    make_file "$ODD" 600
    run check_alice --need=read "$ODD"
    iconv -f UTF-8 -t UTF-8 <<<"$output" >/dev/null
    assert_check error denied user.name=null "user.gid=$ALICE" \
        "path_base64=$(printf %s "$ODD" | base64 -w0)" \
        "blockers.0.path_base64=$(printf %s "$WORK/$ODD" | base64 -w0)" \
        "fix_base64.0.0=$(printf setfacl | base64)" \
        "fix_base64.0.5=$(printf %s "$WORK/$ODD" | base64 -w0)"
}

@test "text shows the path a component a line, marks the blockers and gives the fix" {
    require_root
    make_directory app 700
    make_file app/f 640 "0:$TEAM"
    ln -s app/f link
    run check_alice --format=text --need=read --type=file link
    assert_failure 1
    assert_output - <<EOF
error read link
      uid $ALICE cannot enter $WORK/app: it is drwx------ root:root
ok    type: link has type file

    drwxr-xr-x  root:root  $WORK/
    lrwxrwxrwx  root:root  link ->
  > drwx------  root:root  app/  <- lacks x (mode_other)
  > -rw-r-----  root:$TEAM  f  <- lacks r (mode_other)

  To fix it, run as root:
    setfacl -n -m u:$ALICE:x,m::x -- $WORK/app
    setfacl -n -m u:$ALICE:r,m::r -- $WORK/app/f

1 ok, 0 warnings, 1 error
EOF
}

@test "text gives a first step where the caller cannot see the whole way" {
    require_root
    make_directory app 700
    run as_alice safewrite checkperm --format=text app/f
    assert_line --regexp '^ +\? +f$'
    assert_line '  To get past this, run as root:'
    assert_line --partial "with --user=$ALICE"
}

@test "text marks weak points and rules other than the mode" {
    require_root
    make_directory open 757
    make_file open/f
    chattr +i open/f
    run check --format=text --secure --need=write open/f
    assert_line --regexp '^  > .* open/  <- anyone can write it$'
    assert_line --regexp '^  > .* f  <- cannot write it \(immutable\)$'
}

@test "a shell reads the fixes back exactly, and no name reaches the terminal raw" {
    require_root
    for name in "$ODD" "it's \$(here) *"; do
        make_file "$name" 600
        run check_alice --format=text --need=read "$name"
        refute_output --partial $'\033'
        grep '^    setfacl' <<<"$output" | bash -e
        as_alice cat "$name"
    done
}

@test "text is in colour on a terminal, unless NO_COLOR is set" {
    run on_terminal safewrite checkperm --format=text absent
    assert_output --partial $'\033[33mwarn'
    run on_terminal NO_COLOR=1 safewrite checkperm --format=text absent
    assert_line --partial '0 ok, 2 warnings, 0 errors'
    refute_output --partial $'\033'
}

@test "github gives one annotation for each check that is not ok" {
    make_file 'a,b:c%' 666
    run check --format=github --max-mode=o-w --type=file './a,b:c%'
    assert_failure 1
    assert_output '::error file=a%2Cb%3Ac%25,title=checkperm max-mode::./a,b:c%25 has mode 0666, of which 0002 is not allowed'"%0Arepair: chmod o-w -- $WORK/a,b:c%25"
    run check --format=github --deny=read "${ODD/,/}"
    assert_success
    assert_output --regexp '^::warning file=[^:,]*,title=checkperm deny%3Aread::'
    assert_equal "${#lines[@]}" 1
}

# junit_summary: the question and the children of each test case in $output.
junit_summary() {
    python3 -c 'import sys, xml.etree.ElementTree as xml
for case in xml.parse(sys.stdin.buffer).iter("testcase"):
    print(case.get("name").split()[0], *(child.tag for child in case))' <<<"$output"
}

@test "junit is well-formed whatever the name, and an error is a failure" {
    make_file "$ODD" 600
    run check_alice --format=junit --type=file --need=read "$ODD"
    assert_failure 1
    assert_output --partial 'fix: setfacl'
    assert_equal "$(junit_summary)" $'type\nread failure'
    run check --format=junit --deny=read absent
    assert_equal "$(junit_summary)" 'deny:read system-out'
    run check --format=junit --strict --deny=read absent
    assert_equal "$(junit_summary)" 'deny:read failure'
}

@test "output that cannot be written is a failure" {
    run bash -c 'safewrite checkperm . >/dev/full'
    assert_message 1 'cannot write the results: No space'
    run bash -c 'safewrite checkperm . >&-'
    assert_message 1 'cannot write the results'
}

@test "--help opens with recipes, and --version is safewrite's" {
    run check -h
    assert_success
    assert_line --index 3 --regexp '^  safewrite checkperm '
    assert_line --regexp '^  -u, --user=USER\[:GROUP\] '
    run -0 check -V
    assert_output --regexp '^safewrite [0-9]'
    assert_output "$(safewrite --version)"
}

@test "after --, a path may look like an option" {
    touch ./--secure
    run check --type=file -- --secure
    assert_check ok ok path=--secure
}

@test "bad usage is exit 2 and one line" {
    local cause arguments
    while IFS='|' read -r cause arguments; do
        read -ra arguments <<<"$arguments"
        run check "${arguments[@]}" </dev/null
        assert_message 2 "$cause"
    done <<'EOF'
no path to check|--need=read
did you mean '--secure'|--secur .
bad --need 'wirte': use read, write|--need=read,wirte .
bad --deny ''|--deny= .
bad --type 'file,fifo'|--type=file,fifo .
bad --format 'xml'|--format=xml .
bad --max-mode 'rwx'|--max-mode=rwx .
unknown user 'no-such-user'|-u no-such-user .
unknown user 'no-such-user'|--owner=no-such-user .
names no user|--user=:0 .
--include needs --recursive|--include=x .
relative to the top|-R --exclude=/x .
skips links|-R --only-type=symlink .
-0 needs --paths-from|-0 .
only once|--policy=- --paths-from=-
EOF
}

@test "a name cannot break or reorder a line of text" {
    run check --format=text --type=file "$(printf 'a\u202eb\u2028c\u2066d\u2026')"
    assert_output --partial "a\\342\\200\\256b\\342\\200\\250c\\342\\201\\246d$(printf '\u2026')"
}
