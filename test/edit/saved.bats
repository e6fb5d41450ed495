#!/usr/bin/env bats
# Targets, input and lists of targets as people and their editors save them.

load ../lib/common
load edits

BOM='\xef\xbb\xbf'

@test "CRLF plays no part in matching, and new lines end as the file's do" {
    assert_edit 'a\r\nb\r\n' 'a\n' 'a\r\nb\r\n' --line
    assert_edit 'a\r\n' 'b\n' 'a\r\nb\r\n' --line
    assert_edit 'a\r\nb\r\n' 'c\n' 'c\r\nb\r\n' --line='^a$'
    assert_edit 'a\r\nb\r' 'c\n' 'a\r\nc\r' --line='^b$'
    assert_edit 'a\rb\r\n' 'c\n' 'c\r\n' --line='^a.b$'
    assert_edit 'a\r\n' 'c\n' 'a\r\nc\r\n' --line='^$'
    assert_edit 'a\r\nb\r\n' '' 'b\r\n' --line='^a$' --allow-empty
    assert_edit 'a\r\n' '1\n2\n' 'a\r\n# BEGIN b\r\n1\r\n2\r\n# END b\r\n' --block=b
}

@test "the input's CRLF and byte order mark do not reach the file" {
    assert_edit 'a\n' "${BOM}a\r\n" 'a\n' --line
    assert_edit 'a\n' "${BOM}b\r\n" 'a\nb\n' --line
    assert_edit '' "${BOM}1\r\n2\n3\r" '# BEGIN b\n1\n2\n3\n# END b\n' --block=b
    refute_edit 'a\n' 'b\r\r\n' 4 bad_input --line
}

@test "in a file of mixed line ends each line keeps its own, and new ones follow the first" {
    assert_edit 'a\nb\r\nc\n' 'x\n' 'a\nx\r\nc\n' --line='^b$'
    assert_edit 'a\r\nb\n' 'x\n' 'a\r\nb\nx\r\n' --line
    assert_edit 'a\nIcon\r\r\n' 'x\n' 'a\nIcon\r\r\nx\n' --line
}

@test "a byte order mark plays no part in matching, and stays at the start" {
    assert_edit "${BOM}a\n" 'a\n' "${BOM}a\n" --line
    assert_edit "${BOM}a\nb\n" 'c\n' "${BOM}c\nb\n" --line='^a'
    assert_edit "${BOM}a\nb\n" '' "${BOM}b\n" --line='^a' --allow-empty
    assert_edit "$BOM" 'a\n' "${BOM}a\n" --line
    assert_edit "$BOM# BEGIN b\n1\n# END b\nz\n" '' "${BOM}z\n" --block=b --allow-empty
}

@test "input that is only a byte order mark counts as empty" {
    refute_edit 'a\n' "$BOM" 4 empty_input --line=a
    assert_edit 'a\nb\n' "$BOM" 'b\n' --line=a --allow-empty
}

@test "a last line without a newline gets one only when something is added after it" {
    assert_edit 'a' 'a\n' 'a' --line
    assert_edit 'a\nb' 'c\n' 'a\nc' --line=b
    assert_edit 'a' 'b\n' 'a\nb\n' --line
    assert_edit 'a\r\nb' 'c\n' 'a\r\nb\r\nc\r\n' --line
    assert_edit 'a\r\nb\r' 'c\n' 'a\r\nb\r\nc\r\n' --line
    assert_edit 'a' '1\n' 'a\n# BEGIN b\n1\n# END b\n' --block=b
}

@test "an empty file gets its first line, and blank lines at the end of a file stay" {
    assert_edit '' 'a\n' 'a\n' --line='^$'
    assert_edit 'a\n\n  \n' 'b\n' 'a\n\n  \nb\n' --line
}

@test "Latin-1 bytes stay as they are, and are not the same line as their UTF-8" {
    assert_edit 'caf\xe9\n' 'caf\xe9\n' 'caf\xe9\n' --line
    assert_edit 'caf\xe9\n' 'café\n' 'caf\xe9\ncafé\n' --line
    assert_edit '\xff\ncaf\xe9=1\n' 'caf\xe9=2\n' '\xff\ncaf\xe9=2\n' --line=$'^caf\xe9='
}

@test "UTF-16, or a NUL byte however late, is refused as the file and as the input" {
    for option in --line --block=b; do
        refute_edit '\xff\xfea\x00\n\x00' 'b\n' 3 not_text "$option"
        assert_reason UTF-16
        refute_edit 'a\n' '\xff\xfeb\x00' 4 bad_input "$option"
        assert_reason UTF-16
    done
    { seq 400000 && printf '\0'; } >f
    run put --line f <<<1
    assert_refusal 3 not_text
}

@test "lines that end in a lone carriage return are refused, not taken for one line" {
    refute_edit 'Port 22\rUser me\r' 'Port 80\n' 3 not_text --line='^Port'
    assert_reason 'carriage return'
    refute_edit 'Port 22\rUser me' '' 3 not_text --line='^Port' --allow-empty
    refute_edit '# BEGIN b\r1\r# END b\r' '2\n' 3 not_text --block=b
    refute_edit 'a\n' '1\r2\r' 4 bad_input --block=b
}

@test "a list of targets may have CRLF, a byte order mark, empty lines and no last newline" {
    for list in 'a\r\nb c\r\n' "${BOM}a\nb c\n" 'a\r\n\r\nb c\n\n' 'a\nb c'; do
        make_file a && make_file 'b c'
        printf %b "$list" | safewrite --filter --targets-from=- -- sed s/old/new/
        assert_content a new
        assert_content 'b c' new
        assert_entries a 'b c'
    done
}

@test "a list of targets in UTF-16, or with a space after a name, writes nothing" {
    make_file a
    run safewrite --filter --targets-from=<(printf '\xff\xfea\0\n\0') -- sed s/old/new/
    assert_message 2 NUL
    run safewrite --filter --targets-from=<(printf 'a\na \n') -- sed s/old/new/
    assert_message 3 'a : refused by --targets-from: the file does not exist'
    assert_content a old
    assert_entries a
}
