#!/usr/bin/env bats
# Today's binary against what the release once printed and left behind. These tests need no history
# and no second build; released_build.bats has those that do. Each stored format also has samples
# that test/undo and test/sets recover.
# bats file_tags=release-only

load interface
load ../undo/samples

RELEASED_PY=$BATS_TEST_DIRNAME/released.py
KEPT=$BATS_TEST_DIRNAME/released

# kept FILTER: what the jq FILTER gives for the release's outcomes, each value once.
kept() {
    jq -r "$1" "$KEPT/outcomes.jsonl" | sort -u
}

@test "every command does what the release did, but for the breaks that the changelog lists" {
    require_root
    run "$RELEASED_PY" compare "$(command -v safewrite)"
    assert_success
    assert_output --regexp "^$(wc -l <"$KEPT/outcomes.jsonl") commands, .* 0 failed\$"
}

# assert_flags_used COMMAND REGEX: each flag of `COMMAND --help` is in a command that matches REGEX.
assert_flags_used() {
    local flags flag commands
    flags=$(kept "select(.command == \"$1 --help\").options | to_entries[] | .key, .value")
    commands=$(kept .command | grep -oP "$2.*")
    [[ $flags ]] || fail "no flags are kept for $1"
    for flag in $flags; do
        grep -qE -- " $flag([ =;]|\$)" <<<"$commands" || fail "unused by $1: $flag"
    done
}

@test "the kept commands use every flag of the release" {
    assert_flags_used safewrite 'safewrite(?! checkperm)'
    assert_flags_used 'safewrite checkperm' checkperm
    assert_flags_used sponge sponge
}

@test "the kept commands meet every exit status" {
    assert_same_lines "$(kept .status)" "$(printf '%s\n' {0..7} 143)"
}

# made_up_release COMMAND...: records these commands for a program that exits 0, and prints $REPORT.
made_up_release() {
    printf '%s\n' "$@" >commands.txt
    : >changelog
    made_up_program "echo '$REPORT'"
    "$RELEASED_PY" record --directory=. program >outcomes.jsonl
}

REPORT='{"action": "none", "message": "one"}'

made_up_program() {
    printf '#!/bin/sh\n%s\n' "$1" >program
}

compare_made_up() {
    run "$RELEASED_PY" compare --directory=. --changelog=changelog program
}

@test "another status, value, key, file or notice is a departure; more keys and other prose are not" {
    made_up_release 'safewrite f'
    made_up_program "echo '{\"action\": \"none\", \"message\": \"two\", \"more\": 1}'"
    compare_made_up
    assert_success
    for change in "echo '$REPORT'; "{'exit 1','echo new >f','touch .safewrite-x','echo notice >&2'} \
        "echo '${REPORT/none/created}'" "echo '${REPORT/action/deed}'" true; do
        made_up_program "$change"
        compare_made_up
        assert_failure 1
        assert_line '1 commands, 0 marked as breaks, 1 failed'
    done
}

@test "a departure passes only if its command is marked with a break that has an upgrade step" {
    made_up_release 'safewrite f' 'safewrite g'
    made_up_program "echo '$REPORT'; [ \$1 = g ]"
    printf '%s\n' '### Break: f fails' 'Upgrade: write g.' >changelog
    compare_made_up
    assert_failure 1
    assert_output --partial '.status was 0, and is 1'

    sed -i '1s/$/  # break: f fails/' commands.txt
    compare_made_up
    assert_success
    assert_output '2 commands, 1 marked as breaks, 0 failed'

    printf '%s\n' '### Break: f fails' '### Break: other' 'Upgrade: write g.' >changelog
    compare_made_up
    assert_failure 1
    assert_output 'changelog gives no upgrade step for the break: f fails'

    sed -i 1d changelog
    compare_made_up
    assert_failure 1
    assert_output --partial 'the changelog does not list the break: f fails'
}

@test "a mark on a command that does not depart fails" {
    made_up_release 'safewrite f  # break: f fails'
    printf '%s\n' '### Break: f fails' 'Upgrade: write g.' >changelog
    compare_made_up
    assert_failure 1
    assert_output --partial 'marked as a break, but does what the release did'
}

@test "commands that are not those of the outcomes fail, and so do no commands at all" {
    made_up_release 'safewrite f' 'safewrite g'
    for commands in 'safewrite f' $'safewrite f\nsafewrite h' $'safewrite f\nsafewrite g\ntrue'; do
        echo "$commands" >commands.txt
        compare_made_up
        assert_failure 1
        assert_output --partial 'the commands differ'
    done
    truncate -s 0 commands.txt outcomes.jsonl
    compare_made_up
    assert_failure 1
    assert_output 'commands.txt has no command'
}

@test "an undo copy of version 1 is seen by checkperm, and does not undo a later edit" {
    for kind in overwrite append; do
        adopt "v1-$kind"
        if [[ $kind == overwrite ]]; then
            dd if="$NEW" of=f bs=512 count=3 conv=notrunc status=none
        else
            head -c 1234 "$NEW" >>f
        fi
        run safewrite checkperm --need=save f
        assert_fields checks.0.code=needs_recovery
        echo edited >>f
        cp f edited
        run safewrite --json --recover f
        assert_error needs_recovery
        cmp f edited
        safewrite --recover=force f
        cmp f "$OLD"
    done
}

# backups.ext4.gz is a disk that was mounted at /mnt when `--backup --filter a b` of release 1.0.0
# was killed in /mnt/set, after a~ had taken its name and before b~ had. It must never change.
@test "a record of version 1 takes back a set with its backups" {
    require_root
    gzip -dc "$KEPT/backups.ext4.gz" >"$SCRATCH/disk"
    mkdir sample
    mount -o loop "$SCRATCH/disk" sample
    cd sample/set
    assert_equal "$(cat a b a~ | xargs)" 'new new old'
    run unshare --mount sh -c 'mount --bind .. /mnt && exec safewrite --json --recover /mnt/set/b'
    assert_warning recovered action=recovered
    assert_equal "$(cat a b link a~ b~ | xargs)" 'old old old earlier earlier'
}
