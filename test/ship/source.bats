#!/usr/bin/env bats
# The shape of the source, as docs/source.md gives it.
# bats file_tags=release-only

load interface

# Prints "MODULE INCLUDED_MODULE" for each include, where a module is a .c file with its header.
includes() {
    (cd "$PROJECT/src" && grep -r '^#include "' .) |
        sed -E 's|^\./(.*)\.[ch]:#include "(.*)\.h".*|\1 \2|'
}

@test "no module includes itself by way of others" {
    includes >edges
    assert [ "$(wc -l <edges)" -gt 100 ]
    tsort edges >/dev/null
}

@test "includes point down the table of folders" {
    includes | sed -E 's|/[^ ]*||g' >edges
    sed -nE 's/^\| `src\/([a-z]+)`.*/\1/p' "$PROJECT/docs/source.md" >folders
    assert_equal "$(sort folders)" "$(find "$PROJECT/src" -mindepth 1 -maxdepth 1 -type d -printf '%f\n' | sort)"
    paste -d ' ' <(head -n -1 folders) <(tail -n +2 folders) >>edges
    tsort edges >/dev/null
}
