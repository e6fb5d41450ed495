#!/usr/bin/env bats
# --block and --marker.

load ../lib/common
load edits

B='# BEGIN b\n' E='# END b\n'

@test "--block adds markers and block at the end of a file that has neither marker" {
    assert_edit 'a\n' '1\n2\n' "a\n${B}1\n2\n$E" --block=b
    assert_edit 'a\n' '1\n\n2' "a\n${B}1\n\n2\n$E" --block=b
    assert_edit '' '\n' "$B\n$E" --block=b --allow-empty
}

@test "--block replaces what lies between its markers, and nothing else" {
    assert_edit "a\n${B}1\n2\n${E}z" '3\n' "a\n${B}3\n${E}z" --block=b
    assert_edit "$B$E" '1\n' "${B}1\n$E" --block=b
    assert_edit "${B}1\n# END b" '2\n' "${B}2\n# END b" --block=b
}

@test "a block is not taken for one with a similar name" {
    others='# BEGIN bb\n1\n# END bb\n## BEGIN b\n# BEGIN B\n'
    assert_edit "$others" '2\n' "$others${B}2\n$E" --block=b
    assert_edit "${B}1\n$E" '2\n' "${B}1\n$E# BEGIN .\n2\n# END .\n" --block=.
}

@test "markers that are missing, repeated or out of order are refused with their line numbers" {
    refute_edit "a\n${B}1\n" 'x\n' 3 ambiguous --block=b
    assert_reason "'# BEGIN b' is on line 2, and '# END b' is on no line"
    refute_edit "1\n$E" 'x\n' 3 ambiguous --block=b
    assert_reason "'# BEGIN b' is on no line, and '# END b' is on line 2"
    refute_edit "${E}1\n$B" 'x\n' 3 ambiguous --block=b
    assert_reason "'# BEGIN b' is on line 3, and '# END b' is on line 1"
    refute_edit "$B$E$B$E" 'x\n' 3 ambiguous --block=b
    assert_reason "'# BEGIN b' is on lines 1, 3, and '# END b' is on lines 2, 4"
    refute_edit "$B$B$E" '' 3 ambiguous --block=b --allow-empty
}

@test "a block may not hold its own markers, but may hold those of another" {
    refute_edit 'a\n' "1\n$B" 4 bad_input --block=b
    assert_reason 'line 2 of the input'
    refute_edit 'a\n' '# END b\r\n' 4 bad_input --block=b
    assert_edit '' '# END c\n' "$B# END c\n$E" --block=b
}

@test "empty input removes the block with its markers, but only with --allow-empty" {
    refute_edit "a\n${B}1\n${E}z\n" '' 4 empty_input --block=b
    assert_reason 'removes the block'
    assert_edit "a\n${B}1\n${E}z\n" '' 'a\nz\n' --block=b --allow-empty
    assert_edit 'a' '' 'a' --block=b --allow-empty
    run put --block=b --allow-empty missing </dev/null
    assert_ok action=unchanged
    assert_entries f
}

@test "--marker gives the form of the two marker lines" {
    assert_edit 'a\n' '1\n' 'a\n<!-- BEGIN b -->\n1\n<!-- END b -->\n' --block=b \
        --marker='<!-- {} -->'
    assert_edit '' '1\n' '%s BEGIN {}\n1\n%s END {}\n' --block='{}' --marker='%s {}'
    assert_edit "${B}1\n$E" '2\n' "${B}1\n${E}BEGIN b\n2\nEND b\n" --block=b --marker='{}'
}

@test "--block takes over a block that Ansible wrote" {
    name='ANSIBLE MANAGED BLOCK'
    assert_edit "a\n# BEGIN $name\n1\n# END $name\n" '2\n' "a\n# BEGIN $name\n2\n# END $name\n" \
        --block="$name"
}

@test "a large block is written whole, with the file's line ends" {
    printf 'a\r\n' >f
    seq 300000 | put --block=b f
    { echo a && echo '# BEGIN b' && seq 300000 && echo '# END b'; } | sed 's/$/\r/' | cmp - f
}

@test "a name or a marker that makes no marker line is a usage error" {
    for option in --block= --block=$'a\nb' --block=$'a\r' '--marker=# {}'; do
        refute_edit 'a\n' 'x\n' 2 usage "$option"
    done
    for marker in '' '#' $'#\n{}'; do
        refute_edit 'a\n' 'x\n' 2 usage --block=b --marker="$marker"
    done
}

@test "a marker may have spaces and tabs around it, and stays as it is" {
    assert_edit '  # BEGIN b\nold\n# END b \t\n' 'new\n' '  # BEGIN b\nnew\n# END b \t\n' --block=b
    assert_edit 'a\n\t# BEGIN b \r\nold\n # END b' '' 'a\n' --block=b --allow-empty
    assert_edit '# BEGIN b\n# END b\n' 'new\n' '# BEGIN b\nnew\n# END b\n' --block=b --marker='  # {}'
    refute_edit 'a\n' ' # END b\n' 4 bad_input --block=b
    refute_edit ' # BEGIN b\n # END b\n# BEGIN b\n# END b\n' 'new\n' 3 ambiguous --block=b
}
