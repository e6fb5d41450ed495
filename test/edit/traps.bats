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

@test "a link to /dev/null is refused unless that is asked for, and /dev/null by its name is not" {
    ln -s /dev/null masked && ln -s masked alias && ln -s /dev/null null
    for target in masked alias null; do
        for option in --strategy=auto --append --dry-run --symlinks=follow; do
            run put "$option" "$target" <<<new
            assert_error not_regular 'warnings=[]'
        done
    done
    run safewrite masked <<<new
    assert_message 1 'link to /dev/null.*--symlinks=replace.*--special=write'
    run put --special=write masked <<<new
    assert_warning discarded
    run put --if-missing masked <<<new
    assert_ok action=unchanged
    run put /dev/null <<<new
    assert_ok
    run put --symlinks=replace masked <<<new
    assert_ok
    assert_content masked new
}

@test "a path through a dangling link is explained by the link" {
    ln -s gone/f deep && ln -s gone near
    run safewrite --filter deep -- cat
    assert_message 1 "symbolic link to $WORK/gone/f, and the directory $WORK/gone does not exist"
    refute_output --partial --parents
    run safewrite deep <<<new
    assert_message 1 'symbolic link.*if the link is right, --parents'
    for command in 'cat' 'grep x'; do
        # shellcheck disable=SC2086
        run safewrite --filter near -- $command
        assert_message 4 "symbolic link to $WORK/gone, which does not exist"
    done
    run safewrite --must-exist near <<<new
    assert_message 3 "symbolic link to $WORK/gone, which does not exist"
    assert_entries deep near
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

@test "one newline is refused as empty input is, from stdin, a command or a pipe" {
    for newline in '\n' '\r\n' '\xef\xbb\xbf\r\n'; do
        for option in --strategy=auto --line=old --line --block=b --diff; do
            refute_edit 'old\n' "$newline" 4 empty_input "$option"
        done
    done
    run put --exec f -- echo
    assert_error empty_input
    run put --from=<(echo) f
    assert_error empty_input
    run safewrite missing <<<''
    assert_message 4 'only a newline.*unset variable.*--allow-empty'
    printf x >g
    run put g <<<''
    assert_error empty_input
    assert_content f old
    assert_entries f g
}

@test "one newline is written where it is meant, or is what the file holds" {
    assert_edit 'old\n' '\n' '\n' --allow-empty
    run put f <<<''
    assert_ok bytes=1
    make_file f
    put --append f <<<''
    assert_content f old ''
    put --filter f -- tail -n 1
    assert_content f ''
    put --from=f g
    assert_content g ''
    put g <<<$'\n'
    assert_content g '' ''
}
