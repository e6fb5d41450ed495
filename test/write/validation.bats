#!/usr/bin/env bats
# The copy that --validate is given, and a script that does not look at it.

load ../lib/common
load ../sets/set

@test "a validator that passes without looking at the content fails the write" {
    make_file f
    for script in true 'grep -q old f'; do
        run safewrite --validate="$script" f <<<new
        assert_message 4 'without looking at the new content.*"\$1".*--verify'
        run put -q --validate="$script" f <<<new
        assert_error validation_failed
    done
    assert_content f old
    run put --allow-empty --validate=cat f </dev/null
    assert_ok
}

@test "a validator may read the content by name, from stdin or in a program of its own" {
    [[ $TEST_PRIVILEGED == false ]] || { enter_filesystem tmpfs && mount -o remount,noatime "$WORK"; }
    echo 'grep -q new /dev/stdin' >check
    for script in 'grep -q new' 'grep -q new "$1"' 'test -s "${1}"' 'grep -q new "$@"' \
        'grep -q new /dev/stdin' 'read -r line' 'head -n 1 >/dev/null' 'sh check' \
        'python3 -c "import os; os.pread(0, 1, 0)"' \
        'for file; do grep -q new "$file"; done'; do
        run safewrite --validate="$script" f <<<new
        assert_silent_success
    done
}

@test "only a validator that has not looked gets the hint about \$1 when it fails" {
    run safewrite --validate='grep -qs new f' f <<<new
    assert_message 4 'hint: .*"\$1".*--verify'
    for script in 'grep -q good' 'grep -q good "$1"'; do
        run safewrite --validate="$script" f <<<new
        assert_message 4 'exited with status 1'
        refute_output --partial hint
    done
}

@test "the copy has the target's name, in a hidden directory beside it, among its siblings" {
    mkdir -p d/sub && make_file d/x.prom && echo one >d/.included && echo two >d/sub/included
    put d/x.prom <<<new --validate='echo "$1" >path; ls -A d | grep "\.prom$" >listed
        cd "${1%/*}" && cat ./*.prom .included sub/included >"$WORK/seen"'
    assert_regex "$(<path)" "^$WORK/d/\.safewrite-[0-9a-f]{16}-check~/x\.prom$"
    assert_content listed x.prom
    assert_content seen new one two
    assert_content d/sub/included two
}

@test "the copy lies elsewhere when the directory takes no entry, and still has its siblings" {
    make_file_in_closed_directory
    make_file included
    as_alice safewrite --validate='cd "${1%/*}" && grep -q new f && grep -q old included' f <<<new
    assert_content f new
}

@test "whoever could read the new file can read the copy, and list no more than before" {
    require_root
    mkdir d && make_file d/f 640 "0:$TEAM" && make_file d/name
    as_bob="${AS_BOB_IN_TEAM[*]}"
    setfacl -d -m "u:$BOB:r,o::-" d
    with_umask 077 safewrite d/f <<<new \
        --validate="$as_bob grep -q new \"\$1\" && $as_bob ls \"\${1%/*}\" && ! ${AS_ALICE[*]} cat \"\$1\""
    setfacl -k d && chgrp "$TEAM" d && chmod 750 d
    safewrite --validate="$as_bob sh -c 'cat \"\${0%/*}\"/n*' \"\$1\" | grep -q old" d/f <<<new
    chmod 711 d
    safewrite --validate="$as_bob grep -q newer \"\$1\" && ! $as_bob ls \"\${1%/*}\"" d/f <<<newer
}

@test "the links are made once for each directory, in whatever order the targets are named" {
    make_files 20 a && make_files 20 b
    mapfile -t targets < <(for i in {1..20}; do printf '%s\n' "a/$i" "b/$i"; done)
    traced safewrite --json --filter "${targets[@]}" >result \
        --validate='[ "$(cat "${1%/*}"/* | grep -c old)" = 19 ] && grep -q new "$1"' -- echo new
    # Each target's own link also comes back after its turn.
    assert_equal "$(grep -c '^symlinkat' "$SCRATCH/trace")" 80
    assert_equal "$(jq -r .path result)" "$(printf '%s\n' "${targets[@]}")"
    safewrite -j4 --filter "${targets[@]}" \
        --validate='[ "$(cat "${1%/*}"/* | grep -c newer)" = 1 ]' -- echo newer
}

@test "a directory of over 1,000 names, or one that takes no link, gives the copy no siblings" {
    touch {1..999} f
    safewrite --validate='test -e "${1%/*}/999"' f <<<new
    refuse EPERM symlinkat safewrite --validate='test "$(ls "${1%/*}")" = f' f <<<new
    touch 1000
    safewrite --validate='test "$(ls "${1%/*}")" = f' f <<<new
}

@test "what the script leaves beside the copy goes with it, and nothing behind a link does" {
    mkdir sub && make_file sub/kept
    safewrite --validate='cd "${1%/*}" && mkdir -p cache/deep && touch cache/deep/x f.bak' f <<<new
    run -137 safewrite --validate='mkdir "$1.d"; touch "$1.d/x"; kill -KILL $PPID' f <<<newer
    assert_litter
    safewrite --from=. "$HOME/copy"
    assert_equal "$(cd "$HOME/copy" && find . -mindepth 1 | sort | xargs)" './f ./sub ./sub/kept'
    safewrite --recover .
    assert_entries f sub
    assert_content sub/kept old
}

@test "another directory that has been given the copy's name is not emptied" {
    expect_litter
    name=$(temporary_name check)
    mkdir -m 700 "$name" && make_file "$name/precious"
    safewrite --validate='grep -q new "$1"' f <<<new
    assert_content "$name/precious" old
    # Others could have put the marker into this one.
    chmod 1777 "$name" && touch "$name/$name"
    safewrite --validate='grep -q new "$1"' f <<<new
    assert_content "$name/precious" old
}

@test "the copy of a run that does not lock is left alone while it is in use" {
    make_file f
    start first safewrite --no-lock --validate="$GATE; grep -q first \"\$1\"" f <<<first
    await_gate
    safewrite --strategy=inplace --validate='grep -q second' f <<<second
    open_gate
    finish first
    assert_silent_success
}

@test "a script that writes a file named after the copy does not reach the real one" {
    mkdir map.d && make_file map && make_file map.db && make_file map-wal && make_file maps
    safewrite --filter map maps --validate='ls "${1%/*}" | xargs >>"$SCRATCH/seen"
        [ "${1##*/}" != map ] || cp "$1" "$1.db"' -- echo new
    assert_content "$SCRATCH/seen" 'map map.d maps' 'map map-wal map.d map.db maps'
    assert_content map.db old
}

@test "one validator that reads does not excuse the next, which does not" {
    make_file a && make_file b
    run safewrite --json --filter a b --validate='[ "$SAFEWRITE_TARGET" = b ] || cat >/dev/null' -- echo new
    assert_outcomes 4 aborted validation_failed
}
