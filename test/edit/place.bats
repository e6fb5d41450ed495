#!/usr/bin/env bats
# --before, --after and --section: where a line or block is added, and when that is not clear.

load ../lib/common
load edits

INI='# top\nk=0\n\n[a]\nk=1\n\n# about b\n[b]\nk=2\n'

@test "--before takes the first match and --after the last, and ^ is the start or the end" {
    assert_edit 'a\nm1\nm2\nz\n' 'x\n' 'a\nx\nm1\nm2\nz\n' --line --before='^m'
    assert_edit 'a\nm1\nm2\nz\n' 'x\n' 'a\nm1\nm2\nx\nz\n' --line --after='^m'
    assert_edit '\na\n' 'x\n' 'x\n\na\n' --line --before=^
    assert_edit 'a\n\n' 'x\n' 'a\n\nx\n' --line --after=^
    assert_edit 'a\nb\n' 'x\n' 'a\n# BEGIN n\nx\n# END n\nb\n' --block=n --before=b
    assert_edit '' 'x\n' 'x\n' --line --before=^
}

@test "the last match is found wherever it lies in a large file" {
    for case in '^1$:1' '^7:79999' '^[0-9]{5}$:99999' '^:200000'; do
        seq 200000 >f
        put --line --after="${case%:*}" f <<<new
        seq 200000 | sed "${case##*:}a new" | cmp - f
    done
}

@test "a place moves nothing that is there, and one that matches nothing has no effect" {
    assert_edit 'a\nx=1\n' 'x=2\n' 'a\nx=2\n' --line='^x' --before=a
    assert_edit 'a\nx\n' 'x\n' 'a\nx\n' --line --before=a
    assert_edit 'a\n# BEGIN n\n# END n\n' 'x\n' 'a\n# BEGIN n\nx\n# END n\n' --block=n --before=a
    assert_edit 'a\n' 'x\n' 'a\nx\n' --line --before=z
    refute_edit "$INI" 'x\n' 3 ambiguous --line --after=z
}

@test "a place keeps the byte order mark first, the line ends, and a missing last newline" {
    assert_edit '\xef\xbb\xbfa\r\nb' 'x\n' '\xef\xbb\xbfx\r\na\r\nb' --line --before=^
    assert_edit '\xef\xbb\xbf[a]\r\n' 'x\n' '\xef\xbb\xbfx\r\n[a]\r\n' --line --section=
    assert_edit '\xef\xbb\xbf[a]\r\n[b]' 'x\n' '\xef\xbb\xbf[a]\r\nx\r\n[b]' --line --section=a
    assert_edit 'a\r\nb' 'x\n' 'a\r\nb\r\nx\r\n' --line --after='b$'
    assert_edit '[a]' 'x\n' '[a]\nx\n' --line --section=a
}

@test "--section looks only there, and adds after its last setting" {
    assert_edit "$INI" 'k=9\n' "${INI/k=1/k=9}" --line=^k --section=a
    assert_edit "$INI" 'k=9\n' "${INI/k=0/k=9}" --line=^k --section=
    assert_edit "$INI" 'k=2\n' "${INI/k=1/k=1\\nk=2}" --line --section=a
    assert_edit "$INI" 'x\n' "${INI/k=0/k=0\\nx}" --line --section=
    assert_edit "$INI" '' "${INI/k=1\\n/}" --line=k --section=a --allow-empty
    assert_edit '[a]\n; c\n[b]\n' 'x\n' '[a]\nx\n; c\n[b]\n' --line=a --section=a
}

@test "a missing section is added at the end, but not for a removal" {
    assert_edit "$INI" 'k=9\n' "${INI}[c d]\nk=9\n" --line=^k --section='c d'
    assert_edit 'a' 'x\n' 'a\n[c]\n# BEGIN n\nx\n# END n\n' --block=n --section=c
    assert_edit "$INI" '' "$INI" --line=k --section=c --allow-empty
    refute_edit 'Host c\n' 'x\n' 3 ambiguous --line --section=c
}

@test "--before and --after look only in the section" {
    assert_edit "$INI" 'x\n' "${INI/k=1/x\\nk=1}" --line --section=a --before=^
    assert_edit "$INI" 'x\n' "${INI/k=1/k=1\\nx}" --line --section=a --after=^k
    assert_edit "$INI" 'x\n' "${INI/k=1/k=1\\nx}" --line --section=a --before=k=2
}

@test "a header may have spaces and a comment, and may be repeated" {
    for header in ' [a] ' '[a] # c' '[a];c' '[ a ]'; do
        assert_edit "$header\n[b]\n" 'x\n' "$header\nx\n[b]\n" --line --section=a
    done
    assert_edit '[*.[ch]]\n[b]\n' 'x\n' '[*.[ch]]\nx\n[b]\n' --line --section='*.[ch]'
    assert_edit '[a]\n[[t]]\nk\n' 'x\n' '[a]\nx\n[[t]]\nk\n' --line --section=a
    assert_edit '[a]\nk=1\n[b]\n[a]\n' 'k=2\n' '[a]\nk=2\n[b]\n[a]\n' --line=^k --section=a
    assert_edit '[a]\n[b]\n[a]\n[c]\n' 'x\n' '[a]\n[b]\n[a]\nx\n[c]\n' --line --section=a
}

@test "a header that differs only in letter case is ambiguous" {
    refute_edit '[MySQLd]\n' 'x\n' 3 ambiguous --line --section=mysqld
    assert_reason "'[MySQLd]' on line 1"
    refute_edit '[a]\nx\n[A]\n' '' 3 ambiguous --line=x --section=a --allow-empty
}

@test "a section never takes a line inside another block, or before the file's opening comments" {
    local block='# BEGIN n\nk\n# END n\n'
    assert_edit "[a]\n$block# c\n[b]\n" 'x\n' "[a]\n${block}x\n# c\n[b]\n" --line --section=a
    assert_edit "[a]\n${block}[b]\n" 'x\n' "[a]\n$block; BEGIN m\nx\n; END m\n[b]\n" \
        --block=m --marker='; {}' --section=a
    assert_edit '#!/bin/x\n\n[a]\n' 'x\n' '#!/bin/x\nx\n\n[a]\n' --line --section=
    assert_edit '# BEGIN n\nHost h\n# END n\n' 'x\n' 'x\n# BEGIN n\nHost h\n# END n\n' --line --section=
}

@test "a section that ends inside a block takes the line before it, and one that lies in it takes none" {
    local block='# BEGIN n\nk\nMatch User a\n# END n\n'
    assert_edit "a\n$block" 'x\n' "a\nx\n$block" --line --section=
    block='// BEGIN n\n[a]\nk\n[b]\n// END n\n'
    assert_edit "$block" 'x\n' "x\n$block" --line --section=
    assert_edit "$block" 'x\n' "${block}x\n" --line --section=b
    refute_edit "$block" 'x\n' 3 ambiguous --line --section=a
    assert_edit '[a]\n# BEGIN here\nk\n[b]\n' 'x\n' '[a]\n# BEGIN here\nk\nx\n[b]\n' --line --section=a
}

@test "only its own END marker closes a block" {
    for inside in '-----BEGIN KEY-----\nAA\n-----END KEY-----' '# BEGIN i\nk\n# END i' '# FRONT-END port\nk' \
        '# BEGIN here\nk'; do
        block="# BEGIN n\n$inside\n# END n\n"
        assert_edit "[a]\n${block}[b]\n" 'x\n' "[a]\n${block}x\n[b]\n" --line --section=a
    done
    assert_edit '[a]\nREM BEGIN n\nk\n[b]\nREM END n\n' 'x\n' '[a]\nx\nREM BEGIN n\nk\n[b]\nREM END n\n' \
        --line --section=a
    assert_edit '# BEGIN OLD\n[a]\n[b]\n# the END of it\n' 'x\n' '# BEGIN OLD\n[a]\nx\n[b]\n# the END of it\n' \
        --line --section=a
    { echo '[a]' && seq -f '# BEGIN %g' 40 && echo '# BEGIN n' && seq 100000 && echo '# END n'; } >f
    put --line --section=a f <<<x
    assert_equal "$(tail -n 2 f | xargs)" '# END n x'
}

@test "the headers of Samba, KDE and Asterisk end a section" {
    for header in '[ my share ]' '[a][1]' '[b](phone)' '[b](!) ; c'; do
        assert_edit "[a]\n$header\nk=1\n" 'k=2\n' "[a]\nk=2\n$header\nk=1\n" --line=^k --section=a
    done
    assert_edit '[a][1]\n[b]\n' 'x\n' '[a][1]\nx\n[b]\n' --line --section='a][1'
}

@test "nothing is added at a header that may be a line of a value, and a closed file's is not quoted" {
    refute_edit '[a]\nhosts =\n  [::1]\nport = 1\n' 'port = 2\n' 3 ambiguous --line=^port --section=a
    assert_reason 'line 3'
    assert_edit '[a]\n  k\nj\n  [b]\n' 'x\n' '[a]\n  k\nj\nx\n  [b]\n' --line --section=a
    assert_edit '[a]\nk\n  [a.b]\n' 'x\n' '[a]\nk\nx\n  [a.b]\n' --line --section=a
    chmod 600 f
    refute_edit '[a]\nm = [\n  ["a"],\n  ["secret"]\n]\n' 'x\n' 3 ambiguous --line
    refute_output --partial secret
}

@test "each section can have a block of one name, and no block reaches into the next section" {
    local block='# BEGIN n\nk\n# END n\n'
    assert_edit "[a]\n${block}[b]\n$block" 'x\n' "[a]\n${block}[b]\n${block/k/x}" --block=n --section=b
    refute_edit '[a]\n# BEGIN n\n[b]\n# END n\n' 'x\n' 3 ambiguous --block=n --section=a
}

@test "input that holds a header cannot go into a section" {
    refute_edit "$INI" '[c]\n' 4 bad_input --line --section=a
    refute_edit 'a\n' 'x\nHost h\n' 4 bad_input --block=n --section=
    assert_edit '[a]\n' 'Host h\n' '[a]\nHost h\n' --line --section=a
}

@test "--line will not add under a header that it was not told of" {
    for header in 'Match User backup' '  match address 10.0.0.0/8' 'Match all User a' 'Match !host a' \
        'Host build' 'host a b c d' 'Host a b c ldap' 'Host=build' 'Host * !a' 'Host *.org'; do
        refute_edit "Port 22\n$header\n\n# end\n" 'x\n' 3 ambiguous --line='^x'
        assert_reason "'${header#  }' on line 2"
        assert_reason '--section= for the global part, --before=PATTERN or --after=PATTERN'
        assert_edit "Port 22\n$header\n" 'x\n' "Port 22\nx\n$header\n" --line --section=
        assert_edit "Port 22\n$header\n" 'x\n' "Port 22\n$header\nx\n" --line --after=^
    done
    refute_edit '[client]\n[mysqld]\n[mysqldump]\n' 'x\n' 3 ambiguous --line
    assert_reason "'[mysqldump]' on line 3"
}

@test "--line adds at the end where no header would capture it" {
    for old in '[only]\nk\n' 'Match User a\nMatch all\n' 'Host a\nHost * # all\n' '#Match User a\n' \
        'host all all 127.0.0.1/32 scram-sha-256\n' 'host\tall all ::1 ffff:: ldap ldapserver=x\n' \
        'host = db\n' 'HOST=db\n' 'Hostname db\n' 'host pc {\n}\n' 'Match the colours\n' \
        '[db]\nHost = x\n' '[ -f a ]\n[[ $b ]]\n[ "$c" ] && d\n' '[1, 2]\n["a", "b"]\n' \
        '[a](a.md)\n[b](#b)\n[![c][d]][e]\n[![f][g]][h]\n' \
        '[INFO] a [x]\n[WARN] b [y]\n'; do
        assert_edit "$old" 'x\n' "${old}x\n" --line
    done
    assert_edit "$INI" '[c]\n' "${INI}[c]\n" --line
    assert_edit 'Host a\n' 'Host b\n' 'Host a\nHost b\n' --line
    assert_edit "$INI" 'x\n' "$INI# BEGIN n\nx\n# END n\n" --block=n
    assert_edit "$INI" 'k=1\n' "$INI" --line
}

@test "each part of a set has its own place" {
    printf '[a]\n[b]\n' | tee f >g
    safewrite --line --section=a f --and --line --before=^ --from=<(echo y) g <<<x
    assert_content f '[a]' x '[b]'
    assert_content g y '[a]' '[b]'
}

@test "a place without an edit, two places, or a bad name is a usage error" {
    for option in --before=a --after=a --section=a; do
        refute_edit 'a\n' 'x\n' 2 usage "$option"
        assert_reason '--line or --block'
    done
    refute_edit 'a\n' 'x\n' 2 usage --line --before=a --after=a
    refute_edit 'a\n' 'x\n' 2 usage --line --section=a --section=b
    for option in --before= --after= '--section=[a]' '--section=a]' '--section= a' $'--section=a\nb'; do
        refute_edit 'a\n' 'x\n' 2 usage --line "$option"
    done
}
