#!/usr/bin/env bats
# The README's comparison: each cell is what that way of writing really does.
# bats file_tags=release-only,all-only

load ../lib/common

# Each of these lists has one script for each column, or - where the tool has no such operation.
RSYNC='rsync -rc --fsync --delay-updates'
SAVE='cat >"$SCRATCH/input" &&'

# Each writes stdin to f.
WRITERS=(
    'cat >f'
    'sponge f'
    'cat >t && mv t f'
    "$SAVE $RSYNC \"\$SCRATCH/input\" f"
    "$SAVE"' module copy "src=$SCRATCH/input dest=$PWD/f"'
    'safewrite f'
)

# Each writes the files f and g of the directory new.
PAIR_WRITERS=(
    'cat new/f >f && cat new/g >g'
    'sponge f <new/f && sponge g <new/g'
    'cat new/f >t && cat new/g >u && mv t f && mv u g'
    "$RSYNC new/ ."
    'module copy "src=$PWD/new/ dest=$PWD/"'
    'safewrite --from=new .'
)

# Each makes the directory out a copy of new.
MIRRORS=(
    - - -
    "$RSYNC -l --delete new/ out"
    -
    'safewrite --from=new --delete out'
)

# Each makes the link current lead to two.
SWITCHERS=(
    - -
    'ln -s two t && mv -T t current'
    'ln -s two "$SCRATCH/current" && '"$RSYNC"' -l "$SCRATCH/current" .'
    'module file "path=$PWD/current src=two state=link follow=false"'
    'safewrite --link=two current'
)

# Each adds the line $1 to f, and runs the program $2 between its read and its write.
LINE_EDITORS=(
    'old=$(cat f) && "$2" && printf "%s\n" "$old" "$1" >f'
    '{ cat f && "$2" && echo "$1"; } | sponge f'
    '{ cat f && "$2" && echo "$1"; } >"t$1" && mv "t$1" f'
    -
    'module lineinfile "path=$PWD/f line=$1 validate=\"$2 %s\""'
    'echo "$1" | safewrite --line --validate="$2 \$1" f'
)

# Each makes $1 the content of one block in f.
BLOCK_EDITORS=(
    - - - -
    'module blockinfile "path=$PWD/f block=$1"'
    'echo "$1" | safewrite --block="ANSIBLE MANAGED BLOCK" f'
)

# Puts `module NAME ARGUMENTS` on the PATH, which runs one of Ansible's modules on this machine.
setup() {
    common_setup
    mkdir "$SCRATCH/bin"
    PATH=$SCRATCH/bin:$PATH
    install /dev/stdin "$SCRATCH/bin/module" <<'END'
#!/bin/sh
export LC_ALL=C.UTF-8 ANSIBLE_REMOTE_TEMP="$SCRATCH/ansible"
exec ansible localhost --connection=local -e ansible_python_interpreter=/usr/bin/python3 \
    -m "$1" -a "$2" </dev/null >>"$SCRATCH/ansible.log" 2>&1
END
}

# assert_row LABEL TRIAL SCRIPT...: TRIAL gets each script, in a fresh directory where f holds
# "old", and succeeds if LABEL is true of it.
assert_row() {
    local row="| $1 |" script
    for script in "${@:3}"; do
        cd "$(mktemp -d "$SANDBOX/XXXXXX")" && make_file f || return
        if [[ $script == - ]]; then
            row+=' - |'
        elif "$2" "$script" 2>/dev/null; then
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

# A script that could not run at all would otherwise pass for one that keeps the content.
@test "every script writes its files when nothing stands in the way" {
    mkdir new
    echo new | tee new/f >new/g
    for script in "${WRITERS[@]}"; do
        make_file f
        echo new | sh -c "$script"
        assert_content f new
    done
    for script in "${PAIR_WRITERS[@]}"; do
        make_file f && make_file g
        sh -c "$script"
        assert_equal "$(cat f g)" $'new\nnew'
    done
}

@test "the README says which tools survive a producer that fails" {
    trial() {
        false | sh -c "$1"
        holds f old
    }
    assert_row 'keeps the content when the producer fails before any output' trial "${WRITERS[@]}"
}

@test "the README says which tools survive a producer that fails half way" {
    trial() {
        sh -c 'seq 1000000; exit 18' | sh -c "$1"
        holds f old
    }
    assert_row 'keeps the content when the producer fails half way' trial "${WRITERS[@]}"
}

@test "the README says which tools survive a full disk" {
    require_root
    trial() {
        enter_filesystem tmpfs 1M && make_file f
        pattern new 2000000 | sh -c "$1"
        holds f old
    }
    assert_row 'keeps the content when the disk fills' trial "${WRITERS[@]}"
}

@test "the README says which tools keep the owner and the ACL" {
    require_root
    trial() {
        chown "$ALICE:$TEAM" f && setfacl -m "u:$BOB:r" f
        local identity
        identity=$(identity_of f)
        echo new | sh -c "$1" && holds f new && [[ $(identity_of f) == "$identity" ]]
    }
    assert_row 'keeps owner and ACL' trial "${WRITERS[@]}"
}

@test "the README says which tools keep hard links" {
    trial() {
        ln f other && echo new | sh -c "$1" && holds other new
    }
    assert_row 'keeps hard links' trial "${WRITERS[@]}"
}

@test "the README says which tools write through a symbolic link" {
    trial() {
        mv f real && ln -s real f && echo new | sh -c "$1" && holds real new
    }
    assert_row 'writes through a symbolic link' trial "${WRITERS[@]}"
}

@test "the README says which tools write a bind mount" {
    require_root
    trial() {
        make_file source && bind_mount source f && echo new | sh -c "$1" && holds source new
    }
    assert_row 'writes a bind-mounted file' trial "${WRITERS[@]}"
}

@test "the README says which tools sync" {
    trial() {
        echo new | strace -f -o "$SCRATCH/syncs" -e trace=/sync sh -c "$1" &&
            grep -Eq 'f(data)?sync\(' "$SCRATCH/syncs"
    }
    assert_row 'syncs before it exits' trial "${WRITERS[@]}"
}

@test "the README says which tools change neither of two files when one cannot be written" {
    require_root
    # A tool may take the files in either order, so each has its turn to be the obstacle.
    trial() {
        local name
        mkdir new && echo new | tee new/f >new/g && make_file g
        for name in g f; do
            chattr +i "$name"
            sh -c "$1"
            chattr -i "$name"
            holds f old && holds g old || return
        done
    }
    assert_row 'changes neither of two files when one cannot be written' trial "${PAIR_WRITERS[@]}"
}

make_trees() {
    mkdir -p new out/goes && echo new | tee new/f >new/g
    make_file out/f && make_file out/g && make_file out/goes/h
}

@test "the README says which tools mirror a directory" {
    trial() {
        make_trees && sh -c "$1" && diff -r new out
    }
    assert_row 'mirrors a directory' trial "${MIRRORS[@]}"
}

@test "the README says which tools remove nothing from a mirror that cannot be written" {
    require_root
    trial() {
        make_trees && chattr +i out/g
        sh -c "$1"
        chattr -i out/g
        test -e out/goes/h
    }
    assert_row 'removes nothing when a file of the mirror cannot be written' trial "${MIRRORS[@]}"
}

@test "the README says which tools switch a link without a moment when it is missing" {
    trial() {
        mkdir one two && ln -s one current
        strace -f -o "$SCRATCH/trace" -e trace=/unlink,/rename sh -c "$1" &&
            [[ $(readlink current) == two ]] && ! grep -q 'unlink.*["/]current"' "$SCRATCH/trace"
    }
    assert_row 'switches a link, which is never missing' trial "${SWITCHERS[@]}"
}

@test "the README says which tools keep both of two edits that overlap" {
    printf '#!/bin/sh\n%s\n' "$GATE" | install /dev/stdin "$SCRATCH/bin/pause"
    has_ended_or_waits() {
        is_gone "$(pid_of second)" || grep -q waiting "$SCRATCH/second.output"
    }
    trial() {
        rm -f "$SCRATCH"/{at-gate,gate-open}
        start first sh -c "$1" sh one pause
        await_gate
        start second sh -c "$1" sh two true
        wait_until has_ended_or_waits
        open_gate
        finish first && finish second
        holds f $'old\none\ntwo' && return
        holds f $'old\none' || echo "$1" >>"$SCRATCH/broken"
        return 1
    }
    assert_row 'keeps both of two edits that overlap' trial "${LINE_EDITORS[@]}"
    assert_not_exists "$SCRATCH/broken"
}

@test "the README says which tools add and replace a marked block" {
    trial() {
        sh -c "$1" sh one && sh -c "$1" sh two &&
            holds f "$(printf '%s\n' old '# BEGIN ANSIBLE MANAGED BLOCK' two '# END ANSIBLE MANAGED BLOCK')"
    }
    assert_row 'adds or replaces a marked block' trial "${BLOCK_EDITORS[@]}"
}
