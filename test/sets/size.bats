#!/usr/bin/env bats
# Large sets, and the limit on open files.

load ../lib/common
load set

# The limit that the refusal in $output asks for.
needed_limit() {
    sed -nE 's/.*need a limit of ([0-9]+) open files.*/\1/p' <<<"$output"
}

# assert_fits_its_limit ARG...: the limit that the refusal names is enough.
assert_fits_its_limit() {
    run prlimit --nofile=40 safewrite "$@"
    assert_message 1 'need a limit of [0-9]+ open files, and the hard limit is 40'
    run prlimit --nofile="$(needed_limit)" safewrite "$@"
    assert_silent_success
}

@test "the soft limit is raised for the set, and every command gets the old one" {
    make_files 60 d
    prlimit --nofile=40:1000 safewrite --filter d/* --validate='grep -qx "$(ulimit -Sn)"' \
        --verify='ulimit -Sn >seen' -- sh -c 'ulimit -Sn'
    assert_equal "$(sort -u d/* seen)" 40
}

@test "a set that cannot fit is refused before any command runs" {
    make_files 60 d
    run prlimit --nofile=40 safewrite --json --filter d/* -- touch ran
    assert_failure 1
    assert_equal "$(jq -r .error.code <<<"$output" | uniq -c | xargs)" '60 too_many_files'
    assert_entries d
}

# bats test_tags=release-only
@test "the limit that a refusal names is enough, whatever the form and the strategy" {
    make_files 150 tree new
    for number in {1..100}; do make_files 1 "deep/$number/sub"; done
    assert_fits_its_limit --from=tree out
    assert_fits_its_limit --from=deep deep-out
    assert_fits_its_limit --from=tree out --backup --verify=true
    assert_fits_its_limit --from=tree out --strategy=inplace --backup
    assert_fits_its_limit --from=tree out --append
    assert_fits_its_limit -j8 --validate='read -r line' --filter out/*[0-9] -- cat
    parts=()
    for number in {1..60}; do parts+=(--and --from=tree/1 "parts/$number/a/b/f"); done
    assert_fits_its_limit --parents "${parts[@]:1}"
}

# bats test_tags=release-only
@test "the limit that a refusal names is enough where stages stay open" {
    enter_filesystem bindfs
    make_files 100 tree new && make_files 100 out
    assert_fits_its_limit --from=tree out
    assert_fits_its_limit --from=tree out --strategy=inplace --backup
}

@test "the soft limit is raised before the source directories are opened" {
    make_files 1 tree new
    parts=()
    for number in {1..60}; do parts+=(--and --from=tree "out$number"); done
    prlimit --nofile=40:1000 safewrite "${parts[@]:1}"
    assert_equal "$(cat out*/1 | uniq -c | xargs)" '60 new'
}

@test "a recovery raises the soft limit too, and loses nothing under a hard limit that is too low" {
    make_files 60 tree new && make_files 60 out
    run -137 safewrite --from=tree out --verify='kill -KILL $PPID'
    run prlimit --nofile=40 safewrite --recover out/1
    assert_message 6 'Too many open files.*ulimit -n'
    prlimit --nofile=40:1000 safewrite -q --recover out/1
    assert_equal "$(sort -u out/*)" old
}

# bats test_tags=release-only,all-only
@test "10,000 members are created, replaced and recovered under a hard limit of 16,384" {
    mkdir tree
    seq 10000 | split -l 1 -a 4 - tree/
    limited=(prlimit --nofile=1024:16384 safewrite)
    "${limited[@]}" --from=tree out
    cp -r tree first
    seq 10001 20000 | split -l 1 -a 4 - tree/
    run -137 "${limited[@]}" --from=tree out --verify='kill -KILL $PPID'
    "${limited[@]}" -q --recover out/aaaa
    diff -r first out
    "${limited[@]}" --from=tree out
    diff -r tree out
}
