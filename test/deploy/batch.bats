#!/usr/bin/env bats
# --batch

load deploy

SCHEMA=$BATS_TEST_DIRNAME/../../schema/batch.schema.json

# batch JSON [OPTION]...
batch() {
    run safewrite --batch --json "${@:2}" <<<"$1"
}

follows_schema() {
    /usr/bin/python3 -W ignore -m jsonschema "$SCHEMA" <<<"$1" &>/dev/null
}

@test "a batch writes, removes and links, and gives each file's digest" {
    make_file a.py 640 && make_file old.py && make_file log && make_file kept
    request='[{"path": "a.py", "content": "é\u0000\n", "if_match": "'$(sha256_of <a.py)'"},
        {"path": "logo", "content_base64": "AP8=", "no_clobber": true, "mode": "600"},
        {"path": "old.py", "remove": true, "must_exist": true},
        {"path": "latest", "link": "v2", "append": false},
        {"path": "log", "content": "more\n", "append": true},
        {"path": "kept", "content": "new", "if_missing": true},
        {"path_base64": "Y2Fm6Q==", "content": ""}]'
    follows_schema "$request"
    batch "$request"
    assert_outcomes 0 replaced created removed linked appended unchanged created
    assert_members '.sha256' "$(sha256_of <a.py)" "$(sha256_of <logo)" null null \
        "$(sha256_of <log)" "$(sha256_of <kept)" "$(sha256_of </dev/null)"
    cmp a.py <(printf 'é\0\n')
    cmp logo <(printf '\0\377')
    assert_equal "$(stat -c %a a.py logo $'caf\xe9' | xargs)" '640 600 644'
    assert_content log old more
    assert_link latest v2
    assert_entries a.py logo latest log kept $'caf\xe9'
}

@test "a path is only ever a name, and empty content is meant" {
    make_file emptied
    batch '[{"path": "-", "content": "\n"}, {"path": "--and", "content": "x"},
        {"path": "emptied", "content": ""}]'
    assert_outcomes 0 created created replaced
    assert_content ./- ''
    assert_stat emptied %s 0
    for path in /dev/null /dev/stdout; do
        run -2 safewrite --batch <<<'[{"path": "'$path'", "content": "x"}]'
        assert_output --partial 'cannot be in a batch'
    done
}

@test "an empty array succeeds, and no input does not" {
    batch ' [ ] ' --verify=false
    assert_silent_success
    run safewrite --batch --json </dev/null
    assert_error usage
}

@test "a byte order mark, CRLF and a missing last newline make no difference" {
    printf '\xef\xbb\xbf[\r\n{"path": "f",\r\n"content": "new\\n"}\r\n]' | safewrite --batch
    assert_content f new
    run safewrite --batch < <(echo '[]' | iconv -t UTF-16)
    assert_message 2 'not a JSON array in UTF-8'
}

@test "a batch that is cut at any byte changes nothing" {
    make_file f && make_file g
    whole='[{"path":"f","content":"]}"}, {"path":"g","remove":true} ,{"path":"l","link":"f"}]'
    before=$(inventory .)
    for ((size = 0; size < ${#whole}; size++)); do
        result=0
        printf %s "${whole:0:size}" | safewrite --batch 2>/dev/null || result=$?
        assert_equal "$size: $result" "$size: 2"
    done
    assert_equal "$(inventory .)" "$before"
    batch "$whole"
    assert_outcomes 0 replaced removed linked
}

@test "a bad entry is a usage error that names it and its key, and the schema refuses it too" {
    while IFS='|' read -r entry message; do
        request='[{"path": "good", "content": "x"}, '$entry']'
        run safewrite --batch <<<"$request"
        assert_message 2 "entry 2 of the batch: .*$message"
        ! follows_schema "$request" || fail "the schema allows $entry"
    done <<'END'
{"path": "f", "content": "x", "validate": "true"}|unknown key "validate"
{"path": "f", "from": "/etc/passwd"}|unknown key "from"
{"path": "f", "content": 1}|"content" must be a string
{"path": "f", "content": null}|"content" must be a string
{"path": "f", "content": "x", "mode": 644}|"mode" must be a string
{"path": "f", "remove": "yes"}|"remove" must be true or false
{"path": "f", "remove": false}|it needs one of
{"content": "x"}|it needs "path"
{"path": "", "content": "x"}|"path" must be
{"path": "f\u0000g", "content": "x"}|"path" must be
{"path": "f", "link": ""}|"link" must be
{"path": "f", "path_base64": "Zg==", "content": "x"}|"path" and "path_base64"
{"path": "f", "content": "x", "remove": true}|"content" and "remove"
{"path": "f", "content": "x", "content_base64": ""}|"content" and "content_base64"
{"path": "f", "link": "x", "mode": "600"}|"link" and "mode"
{"path": "f", "remove": true, "append": true}|"remove" and "append"
{"path": "f", "content": "x", "if_missing": true, "must_exist": true}|"if_missing" and "must_exist"
{"path": "f", "content_base64": "Zg"}|"content_base64" must be base64
{"path": "f", "content_base64": "Z!=="}|"content_base64" must be base64
{"path": "f", "content": "x", "if_match": "abc"}|"if_match" must be
"f"|expected an object
END
    assert_entries
}

@test "what no schema can see is a usage error too" {
    while IFS='|' read -r request message; do
        run safewrite --batch <<<"$request"
        assert_message 2 "$message"
    done <<'END'
[{"path": "f", "path": "g", "content": "x"}]|entry 1 .*duplicate object key.*path
[{"path": "f", "content": "x", "mode": "source"}]|entry 1 .*"mode" must be
[{"path": "f", "content": "x", "owner": "no-such-user"}]|entry 1 .*"owner"
[{"path_base64": "AA==", "content": "x"}]|entry 1 .*"path_base64" must be
[{"path": "f", "content": "x"},]|entry 2 .*expected an object
[{"path": "f", "content": "x"}][]|goes on after
{"path": "f", "content": "x"}|not a JSON array
[{"path": "f", "content": "x"}, {"path": "./f", "remove": true}]|are the same file
END
    for option in f --from=f --remove --and --append --if-missing --line; do
        run -2 safewrite --batch "$option" <<<'[]'
    done
    assert_entries
}

@test "every entry whose condition fails says so, in a batch and with --and" {
    make_file a && make_file b && make_file c && make_file source
    stale=$(echo other | sha256_of)
    batch '[{"path": "no/x", "content": "", "must_exist": true},
        {"path": "a", "content": "", "if_match": "'"$stale"'"}, {"path": "fine", "content": ""},
        {"path": "b", "remove": true, "if_match": "'"$stale"'"},
        {"path": "c", "content": "", "no_clobber": true}]'
    assert_outcomes 3 target_missing target_mismatch aborted target_mismatch exists
    run safewrite --json --from=source --if-match="$stale" a --and --from=source fine \
        --and --remove --if-match="$stale" b --and --from=source -n c
    assert_outcomes 3 target_mismatch aborted target_mismatch exists
    assert_entries a b c source
}

@test "the options of the run apply: --beneath, --parents, -C, --validate and --verify" {
    mkdir top
    request='[{"path": "top/new/f", "content": "new\n"}, {"path": "top/l", "link": "new"}]'
    batch "$request" -p --validate='! grep -q new'
    assert_outcomes 4 validation_failed aborted
    batch "$request" -p --verify='test ! -e top/l/f'
    assert_outcomes 4 verification_failed verification_failed
    batch "$request" -p --beneath=top
    assert_outcomes 0 created linked
    batch "$request" --exit-code
    assert_outcomes 0 unchanged unchanged
    for entry in '"path": "top/../f", "content": ""' '"path": "top/l", "link": ".."'; do
        batch "[{$entry}]" --beneath=top
        assert_error not_beneath
    done
}

@test "a producer that fails refuses the batch" {
    run bash -c '{ echo "[{\"path\": \"f\", \"content\": \"x\"}]"; sleep 0.3; exit 9; } |
        safewrite --batch --json'
    assert_error producer_failed
    assert_entries
}

@test "a batch past 256 MiB or the open-file limit is refused before its end" {
    truncate -s 257M large
    run safewrite --batch --json <large
    assert_error too_large
    run bash -c 'yes " " | safewrite --batch --json'
    assert_error too_large
    { echo '[' && seq -f '{"path": "%g", "content": ""},' 9000; } >many
    run bash -c 'ulimit -n 1000; safewrite --batch --json <many'
    assert_error too_many_files
}

@test "an entry with a vast value is refused before it is built" {
    run safewrite --batch <<<"[{\"path\": \"f\", \"content\": [$(seq -s , 2000)]}]"
    assert_message 2 'entry 1 .*far more values'
    run safewrite --batch <<<"[$(printf '{"":%.0s' {1..1500})"
    assert_message 2 'entry 1 .*far more values'
    run safewrite --batch <<<'[{"path": "f\\", "content": ['"$(seq -s , 2000)]}]"
    assert_message 2 'entry 1 .*far more values'
    batch "[{\"path\": \"f\", \"content\": \"\\\"$(seq -s , 2000)\"}]"
    assert_ok action=created
}

@test "an entry needs no more open files than a file of --from=DIR" {
    make_files 300 source new
    seq 300 | jq -s 'map({path: "out/\(.)", content: "newer"})' >request
    mkdir out
    run bash -c 'ulimit -n 100; safewrite --from=source out'
    assert_message 1 'ulimit -n [0-9]+'
    limit=$(grep -oE 'ulimit -n [0-9]+' <<<"$output")
    bash -c "$limit && safewrite --from=source out && safewrite --batch <request"
    assert_equal "$(<out/300)" newer
}
