#!/usr/bin/env bats
# JUnit as a consumer reads it, labels, and --report.

load checks

# junit_cases: each case of $output as junitparser sees it, which must agree with the stated counts.
junit_cases() {
    /usr/bin/python3 -c 'import sys, junitparser
(suite,) = junitparser.JUnitXml.fromstring(sys.stdin.buffer.read())
stated = suite.tests, suite.failures, suite.errors, suite.skipped
suite.update_statistics()
assert stated == (suite.tests, suite.failures, suite.errors, suite.skipped), stated
for case in suite:
    print(case.name, *(type(result).__name__ for result in case.result))' <<<"$output"
}

@test "no two JUnit cases have the same name" {
    mkdir t
    make_file t/f
    printf '%s\n' 't/f max-mode=600 max-mode=644' 't/f max-mode=644' >policy
    run check --format=junit --all -R --type=file --policy=policy t t/f t/f
    assert_equal "$(junit_cases)" "type t/f (policy:1)
max-mode t/f (policy:1) Failure
max-mode#2 t/f (policy:1)
type t/f (policy:2)
max-mode t/f (policy:2)
type t Failure
type t/f [in t]
type t/f
type t/f [2]"
}

@test "a passing tree has a JUnit case, and so has a run with nothing to check" {
    mkdir t
    touch t/{a,b}
    run check --format=junit -R --max-mode=o-w t
    assert_equal "$(junit_cases)" 'tree t'
    assert_output --partial '3 ok'
    run check --format=junit --paths-from=/dev/null
    assert_equal "$(junit_cases)" 'input Skipped'
}

@test "a label names its rule in every format" {
    make_file f 666
    for format in json jsonl text github junit sh; do
        run check --format="$format" --policy=- <<<'f max-mode=644 label="CIS 6.1.3"'
        assert_output --partial 'CIS 6.1.3'
    done
    run check --label=$'a\n<b>' --format=junit --type=file f
    assert_equal "$(junit_cases)" 'a\n<b>: type f'
}

@test "one run writes each report as that format would print it" {
    make_file f 666
    local format reports=()
    for format in json jsonl text github junit sh; do
        reports+=("--report=$format:out:$format")
    done
    run check --max-mode=644 "${reports[@]}" f
    assert_check error mismatch
    for format in json jsonl text github junit sh; do
        assert_file_not_empty "out:$format"
        assert_equal "$(cat "out:$format")" "$(check --max-mode=644 --format="$format" f)"
    done
}

@test "a report keeps the identity of its file, and may be empty" {
    make_file report 600
    ln report other
    check --type=directory --report=github:report .
    assert_stat other '%a %s' '600 0'
}

@test "a report that cannot be written fails the run, and the others are still written" {
    run --separate-stderr check --type=directory --report=text:absent/log --report=text:log .
    assert_failure 1
    # shellcheck disable=SC2154  # bats sets $stderr.
    assert_regex "$stderr" '^safewrite: cannot write the report absent/log: '
    assert_content log 'ok    type: . has type directory' '1 ok, 0 warnings, 0 errors'
}

@test "a bad policy leaves an old report alone, and a bad --report is refused" {
    make_file report
    run check --report=json:report --policy=- <<<'f bogus'
    assert_failure 2
    assert_content report old
    for value in junit junit: junit:- xml:f; do
        run check --report="$value" .
        assert_message 2 'bad --report'
    done
    run check --report=json:r --report=text:r .
    assert_message 2 'two reports'
}

@test "a report may not overwrite the policy, the list or another report, by any name" {
    echo '. type=directory' >policy
    ln policy hard
    ln -s new dangling
    for name in policy ./policy hard; do
        run check --report="text:$name" --policy=policy
        assert_message 2 'would overwrite the policy'
    done
    run check --report=text:hard --paths-from=- <policy
    assert_message 2 'would overwrite the list'
    for pair in new,./new new,dangling policy,hard; do
        run check --report="json:${pair%,*}" --report="text:${pair#*,}" .
        assert_message 2 'two reports'
    done
    assert_content policy '. type=directory'
    assert_entries dangling hard policy
}

@test "a report may not overwrite a file that is named to be checked, by any name" {
    make_file f
    ln f hard
    ln -s f link
    for name in f ./f hard link; do
        run check --report="json:$name" . f
        assert_message 2 'would overwrite a file that is to be checked'
        run check --report=json:f -- "$name"
        assert_message 2 'would overwrite a file that is to be checked'
    done
    assert_content f old
}

@test "under --root, a report clashes with the file in the image, not with its namesake outside" {
    make_root
    make_file image/f
    make_file f
    run check --root=image --type=file --report=text:image/f /f
    assert_message 2 'would overwrite a file that is to be checked'
    assert_content image/f old
    check --root=image --type=file --report=text:f f
    assert_content f 'ok    type: f has type file' '1 ok, 0 warnings, 0 errors'
}

@test "a report may be asked about before it exists, and may lie in the tree that is checked" {
    check --absent --report=json:report report
    assert_equal "$(jq -r '.checks[].name' report)" absent
    check -R --all --max-mode=o-w --report=json:report .
    assert_equal "$(jq -r '.checks[].path' report)" $'.\n./report'
}

@test "without a temporary directory, reports wait in memory" {
    TMPDIR=$WORK/absent run check --format=junit --type=directory --report=text:log .
    assert_equal "$(junit_cases)" 'type .'
    assert_content log 'ok    type: . has type directory' '1 ok, 0 warnings, 0 errors'
}

@test "--quiet leaves what is ok out of the text, but not out of the summary or the JSON" {
    make_file good 600 && make_file bad 644
    run check -q --format=text --max-mode=600 good bad
    refute_output --partial good
    assert_line --regexp '^error max-mode: bad'
    assert_line '1 ok, 0 warnings, 1 error'
    run check --quiet --max-mode=600 good bad
    assert_paths good bad
}

@test "an annotation for a path outside the working directory points at the policy's line" {
    make_root
    mkdir repo && cd repo && make_file f && make_file ../outside
    printf '%s mode=0\n' "$PWD/f" ../outside '/etc/passwd root=../image' "f pid=$BASHPID" >p
    run check --format=github --policy="$PWD/p"
    assert_line --index 0 --regexp '^::error file=f,title='
    assert_line --index 1 --regexp '^::error file=p,line=2,title=.*::.*outside'
    assert_line --index 2 --regexp '^::error file=p,line=3,title=.*::/etc/passwd'
    assert_line --index 3 --regexp '^::error file=p,line=4,'
}

@test "the account nobody cannot be read as no one, and commands name it where that is safe" {
    require_root
    make_file f 600
    run check --user=nobody --need=read f
    assert_json '.checks[0].details | startswith("user nobody cannot read")'
    assert_fix 'setfacl -n -m u:nobody:r,m::r -- ./f'
    run check --owner=nobody:daemon f
    assert_repair 'chown nobody:daemon -- ./f'
    chown nobody f
    run check --format=text --deny=read --all-but= f
    assert_output --partial 'user nobody can read f'
    assert_output --partial 'lets in user nobody'

    make_root
    make_file image/f 600
    run check_image --user=app --need=read /f
    assert_fix "setfacl -n -m u:$ALICE:r,m::r -- ./image/f"
    printf '%s:x:%s:0::/:\n' root 0 twin 4301 twin 4302 010 4303 a,b 4304 >passwd
    for uid in 4302 4303 4304; do
        run unshare --mount sh -c 'mount --bind passwd /etc/passwd && exec "$@"' - \
            safewrite checkperm --owner="+$uid" f
        assert_repair "chown $uid -- ./f"
    done
}

@test "an unknown keyword gets the nearest one, or the hint about quotes where that fits" {
    make_file f
    for case in 'f perms=600:mode' 'f group=staff:owner' 'f no-caps:no-capabilities' 'gone sticy:sticky' \
        '"a b" frobnicate:[a-z-]*' 'gone zzz=1:[a-z-]*' 'g* frobnicate:[a-z-]*'; do
        run check --policy=- <<<"${case%:*}"
        assert_failure 2
        assert_output --regexp "did you mean '${case##*:}'\?\$"
    done
    for line in 'my files need=read' 'f and/mode' 'old mode.txt'; do
        run check --policy=- <<<"$line"
        assert_output --partial 'needs double quotes'
    done
}
