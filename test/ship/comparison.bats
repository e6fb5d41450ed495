#!/usr/bin/env bats
# The README's comparison: each cell is what that way of writing really does.

load ../lib/common

# One script for each column. Each writes stdin to f.
WRITERS=('cat >f' 'sponge f' 'cat >t && mv t f' 'safewrite f')

# assert_row LABEL TRIAL: TRIAL gets a writer, in a fresh directory where f holds "old", and
# succeeds if LABEL is true of it.
assert_row() {
    local row="| $1 |" writer
    for writer in "${WRITERS[@]}"; do
        cd "$(mktemp -d "$WORK/XXXXXX")" && make_file f || return
        if "$2" "$writer" 2>/dev/null; then
            row+=' yes |'
        else
            row+=' no |'
        fi
    done
    assert_equal "$row" "$(grep -F "| $1 |" "$BATS_TEST_DIRNAME/../../README.md")"
}

holds() {
    [[ $(<"$1") == "$2" ]]
}

@test "a producer that fails" {
    trial() {
        false | sh -c "$1"
        holds f old
    }
    assert_row 'keeps the content when the producer fails before any output' trial
}

@test "a full disk" {
    require_root
    trial() {
        enter_filesystem tmpfs 1M && make_file f
        pattern new 2000000 | sh -c "$1"
        holds f old
    }
    assert_row 'keeps the content when the disk fills' trial
}

@test "owner and ACL" {
    require_root
    trial() {
        chown "$ALICE:$TEAM" f && setfacl -m "u:$BOB:r" f
        local identity
        identity=$(identity_of f)
        echo new | sh -c "$1" && holds f new && [[ $(identity_of f) == "$identity" ]]
    }
    assert_row 'keeps owner and ACL' trial
}

@test "hard links" {
    trial() {
        ln f other && echo new | sh -c "$1" && holds other new
    }
    assert_row 'keeps hard links' trial
}

@test "a symbolic link" {
    trial() {
        mv f real && ln -s real f && echo new | sh -c "$1" && holds real new
    }
    assert_row 'writes through a symbolic link' trial
}

@test "a bind mount" {
    require_root
    trial() {
        make_file source && bind_mount source f && echo new | sh -c "$1" && holds source new
    }
    assert_row 'writes a bind-mounted file' trial
}

# bats test_tags=release-only
@test "syncing" {
    trial() {
        echo new | strace -f -o "$SCRATCH/syncs" -e trace=/sync sh -c "$1" &&
            grep -Eq 'f(data)?sync\(' "$SCRATCH/syncs"
    }
    assert_row 'syncs before it exits' trial
}
