#!/usr/bin/env bats
# The completions, in the real shells. Bash and zsh are typed into on a terminal.
# bats file_tags=release-only

load interface

SHELLS=(bash zsh fish)

setup() {
    common_setup
    printf 'source %q\n' /usr/share/bash-completion/bash_completion \
        "$PROJECT/completions/safewrite.bash" >"$SCRATCH/bash"
    printf 'fpath=(%q $fpath); autoload compinit; compinit -u -d %q\n' \
        "$PROJECT/completions" "$BATS_FILE_TMPDIR/zcompdump" >"$SCRATCH/zsh"
    mkdir folder
    touch notes.txt 'two words' fodder
}

# candidates SHELL LINE: what it offers for the last word.
candidates() {
    if [[ $1 == fish ]]; then
        fish --no-config -c 'set fish_complete_path $argv[1] $__fish_data_dir/completions
            complete -C $argv[2]' "$PROJECT/completions" "$2" | cut -f 1
    else
        python3 "$BATS_TEST_DIRNAME/type_in.py" "$1" "$SCRATCH/$1" list "$2" | grep .
    fi
}

# completed SHELL LINE: the line after Tab, without a space or comma at its end.
completed() {
    if [[ $1 == fish ]]; then
        # fish 4 also lists words that only hold the typed letters. Tab prefers those that begin so.
        echo "${2% *} $(candidates fish "$2" | awk -v typed="${2##* }" 'index($0, typed) == 1' |
            sed 's/ /\\ /g')"
    else
        python3 "$BATS_TEST_DIRNAME/type_in.py" "$1" "$SCRATCH/$1" tab "$2"
    fi | sed -E 's/[ ,]+$//'
}

# assert_completes TYPED ADDED: in every shell, Tab after `safewrite TYPED` adds this.
assert_completes() {
    local shell
    for shell in "${SHELLS[@]}"; do
        assert_equal "$shell: $(completed "$shell" "safewrite $1")" "$shell: safewrite $1$2"
    done
}

line_for() {
    if [[ $1 == write ]]; then echo safewrite; else echo "safewrite $1"; fi
}

@test "each shell offers exactly the long options of --help" {
    for shell in "${SHELLS[@]}"; do
        for command in write checkperm; do
            echo "$shell, $command"
            assert_same_lines "$(candidates "$shell" "$(line_for "$command") --" | tr -d =)" \
                "$(options_in_help "$command" | grep -oE -- '--[a-z0-9-]+')"
        done
    done
}

@test "zsh and fish offer exactly the short options of --help" {
    for shell in zsh fish; do
        for command in write checkperm; do
            echo "$shell, $command"
            assert_same_lines "$(candidates "$shell" "$(line_for "$command") -" | grep -x -- -.)" \
                "$(options_in_help "$command" | grep -o '^-[^-]')"
        done
    done
}

@test "each shell offers exactly the words that an option takes" {
    for shell in "${SHELLS[@]}"; do
        for choice in "${CHOICES[@]}"; do
            command=${choice%:*} option=${choice#*:}
            echo "$shell, $choice"
            assert_same_lines \
                "$(candidates "$shell" "$(line_for "$command") $option=" | sed 's/.*=//')" \
                "$(choices "$command" "$option")"
        done
    done
}

@test "each shell knows which options take the next word, so that it is not the target" {
    for form in '--[a-z0-9-]+' '^-[^-]'; do
        mapfile -t valued < <(options_in_help write | grep '[^[]=' |
            grep -v -- --targets-from | grep -oE -- "$form")
        ((${#valued[@]} > 2))
        assert_completes "--exec $(printf '%s 1 ' "${valued[@]}")-- note" s.txt
    done
}

@test "each shell completes options before and after the target" {
    assert_completes --if-ch anged
    assert_completes 'notes.txt --dry' -run
    assert_completes 'checkperm notes.txt --one' -file-system
}

@test "each shell completes values after = or a space, and in a list" {
    assert_completes --strategy=in place
    assert_completes '--symlinks fo' llow
    assert_completes --recover=di scard
    assert_completes 'checkperm --need=read,sq' lite
    assert_completes 'checkperm --format ju' nit
}

@test "each shell completes users and groups" {
    assert_completes --owner=roo t
    assert_completes '-o roo' t
    assert_completes --owner=root:roo t
    assert_completes 'checkperm -u roo' t
    assert_completes 'checkperm --groups=daemon,roo' t
}

@test "each shell completes files, directories and checkperm" {
    assert_completes note s.txt
    assert_completes '-C tw' 'o\ words'
    assert_completes '--recover note' s.txt
    assert_completes --backup-file=note s.txt
    assert_completes --beneath=fo lder/
    assert_completes checkp erm
    assert_completes 'checkperm --policy=note' s.txt
    assert_completes 'checkperm -R note' s.txt
}

@test "each shell completes the sources, lists and further targets of a set" {
    assert_completes --from=note s.txt
    assert_completes --root=fo lder/
    assert_completes '--filter --targets-from=note' s.txt
    assert_completes '--filter fodder note' s.txt
    assert_completes '--recover fodder note' s.txt
    assert_completes '--from=fodder a --and note' s.txt
    assert_completes '--from=fodder a --and --from=note' s.txt
    assert_completes '--from=fodder a --and -- note' s.txt
}

@test "each shell completes the command after several targets, or after a list of them" {
    assert_completes '--filter a b -- sha256s' um
    assert_completes '--filter --targets-from=- -0j 4 -- sha256s' um
    assert_completes '--filter --targets-from list -- sha256s' um
}

@test "each shell completes the command after --, and that command's own arguments" {
    assert_completes '--exec f -- sha256s' um
    assert_completes '--mode=600 -o root:root --filter -- f -- sha256s' um
    assert_completes '--exec f -- cat note' s.txt
    assert_completes '--exec f -- grep --line-buf' fered
}
