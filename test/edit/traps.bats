#!/usr/bin/env bats
# Mistakes that a new user makes, and what safewrite then says.

load ../lib/common
load edits

@test "an empty file accepts empty content from a command or a regular file" {
    : >f && : >empty
    for words in '--filter f -- cat' '--exec f -- true' '--from=empty f'; do
        read -ra arguments <<<"$words"
        run put "${arguments[@]}"
        assert_ok action=unchanged
    done
    run put --mode=600 --filter f -- cat
    assert_ok file.mode=0600
}

@test "a formatter run over a tree is not stopped by its empty files" {
    make_file a && : >b
    safewrite --filter a b -- sed s/old/new/
    assert_content a new
    mkdir tree && cp a b tree
    safewrite --from=tree copy
    safewrite --from=tree copy
    diff -r tree copy
}

@test "an empty file still refuses an empty pipe, which may come from a failed producer" {
    : >f
    run put f < <(false)
    assert_error empty_input
    run put --from=<(false) f
    assert_error empty_input
}

@test "a filter on a mistyped name says that the file does not exist" {
    run safewrite --filter mistyped.json -- jq .
    assert_message 4 'mistyped.json: the file does not exist'
    refute_output --partial allow-empty
    run safewrite --filter mistyped.json -- grep x
    assert_message 4 'the file does not exist'
    run safewrite --from=mistyped.json f
    assert_message 1 'mistyped.json: No such file'
    assert_entries
}

@test "a filter that edits the file itself is told so, and that a filter reads stdin" {
    for script in 'sed -i s/old/new/ f' 'echo new >f'; do
        make_file f && touch -d yesterday f
        run safewrite --filter f -- sh -c "$script"
        assert_message 4 'has changed the target.*a filter reads stdin'
        refute_output --partial unchanged
        assert_content f new
    done
}

@test "no failure calls a target unchanged that a command or validator has changed" {
    make_file f
    run -4 safewrite --exec f -- sed -i s/old/one/ f
    assert_output --partial 'has changed the target'
    run -4 safewrite --filter f -- sh -c 'sed -i s/one/two/ f; false'
    assert_output --partial 'has changed the target'
    run -4 safewrite --validate='sed -i s/two/three/ f; false' f <<<new
    assert_output --partial 'has changed the target'
    run -4 safewrite --diff --dry-run --filter f -- sed -i s/three/four/ f
    assert_output --partial 'has changed the target'
}

@test "in a set, a filter that edits the file itself is not reported as having left it alone" {
    make_file a && make_file b
    run -4 safewrite --filter a b -- sh -c 'sed -i s/old/new/ "$SAFEWRITE_TARGET"'
    assert_output --regexp 'a: .*has changed the target.*a filter reads stdin'
    refute_output --partial 'nothing was written to any'
}

# on_terminal COMMAND: runs it on a terminal, where the user types the line "new" and Ctrl-D.
on_terminal() {
    script --quiet --return --command "$1" /dev/null <<<new
}

@test "reading from a terminal is announced on stderr, unless --quiet or --json is given" {
    for options in '' --line --append --from=- --from=/dev/stdin --from=/dev/tty; do
        rm -f f
        on_terminal "safewrite $options f 2>log"
        assert_file_contains log 'reading from the terminal'
        assert_content f new
    done
    for options in --quiet --json; do
        on_terminal "safewrite $options f 2>log"
        assert_file_empty log
    done
}

@test "a list of targets that is read from a terminal is announced too" {
    make_file new
    on_terminal 'safewrite --filter --targets-from=- -- sed s/old/edited/ 2>log'
    assert_file_contains log 'reading from the terminal'
    assert_content new edited
}

@test "a link to /dev/null gets a warning, and /dev/null by its own name gets none" {
    ln -s /dev/null masked && ln -s masked alias
    for target in masked alias; do
        run put "$target" <<<new
        assert_warning discarded
    done
    run put --dry-run masked <<<new
    assert_warning discarded
    run safewrite --append masked <<<new
    assert_output --regexp 'warning: .*goes nowhere.*--symlinks=replace'
    run put /dev/null <<<new
    assert_ok
    run put --symlinks=replace masked <<<new
    assert_ok
    assert_content masked new
}

@test "a validator that passes without looking at the content is told about \$1 and --verify" {
    run safewrite --validate=true f <<<new
    assert_success
    assert_output --regexp 'without reading the new content.*"\$1".*--verify'
    run put --validate=true f <<<new
    assert_ok
    run safewrite --validate='grep -q new f' f <<<newer
    assert_output --partial 'without reading'
}

@test "a validator that reads the content, by name or from stdin, gets no notice" {
    for script in 'grep -q new' 'grep -q new "$1"' 'grep -q new "${1}"' 'grep -q new "$@"' \
        'grep -q new /dev/stdin' 'read -r line' 'head -n 1 >/dev/null'; do
        run safewrite --validate="$script" f <<<new
        assert_silent_success
    done
}

@test "a validator that fails gets a hint about \$1 and --verify" {
    run safewrite --validate=false f <<<new
    assert_message 4 'hint: .*"\$1".*--verify'
}

# start_script SHELL: f is a script that this shell is in the middle of.
start_script() {
    rm -f "$SCRATCH"/{at-gate,gate-open}
    printf '#!/bin/sh\n%s\necho old\n' "$GATE" >f
    start script "$1" f
    await_gate
}

@test "writing in place over a script that a shell is running gets a warning" {
    for shell in bash dash zsh; do
        start_script "$shell"
        run put --strategy=inplace --line='^echo old' f <<<'echo new'
        assert_warning script_running
        assert_output --partial "process $(pid_of script) "
        open_gate && finish script
        run put --strategy=inplace --line='^echo new' f <<<'echo newer'
        assert_ok
    done
}

@test "replacing a running script by a rename gets no warning, and the shell runs the old one" {
    start_script bash
    run put f <<<'echo new'
    assert_ok strategy=atomic
    open_gate && finish script
    assert_output old
}

@test "--line adds a line once, and no blank line, for a user whose environment is cleared" {
    make_home_file
    for _ in 1 2; do
        as_alice env -i "$(type -P safewrite)" --line f <<<new
    done
    assert_content f old new
}

@test "a pattern or a line that follows --line as a word of its own is explained" {
    run safewrite --line '^x=' f <<<x=1
    assert_message 2 'the line on stdin, and a pattern only as --line=ERE'
    assert_entries
}

@test "a lone newline passes the guard against empty input, and --min-size stops it" {
    refute_edit 'old\n' '\n' 4 too_small --min-size=2
    edit 'old\n' '\n'
    assert_ok bytes=1
}
