# Completion of safewrite for bash, with the bash-completion package.
# shellcheck disable=SC2154  # _init_completion sets cur, prev, words and cword.

_safewrite_offer() {
    mapfile -t COMPREPLY < <(compgen -W "$*" -- "$cur")
}

# Completes the last item of a comma-separated list; the arguments are compgen's.
_safewrite_offer_list() {
    local item=${cur##*,}
    mapfile -t COMPREPLY < <(compgen -P "${cur%"$item"}" "$@" -- "$item")
    compopt -o nospace
}

_safewrite_offer_options() {
    _safewrite_offer "$@"
    [[ ${COMPREPLY[0]-} != *= ]] || compopt -o nospace
}

# Completes what follows the Nth --. Bash splits words at = and :, so its own count is needed.
_safewrite_command() {
    local i seen=0
    for ((i = 1; seen < $1; i++)); do
        [[ ${COMP_WORDS[i]} != -- ]] || ((++seen))
    done
    _command_offset "$i"
}

_safewrite_checkperm() {
    if [[ " ${words[*]:0:cword} " == *' -- '* ]]; then
        _filedir
        return
    fi
    case $prev in
    --need | --deny)
        _safewrite_offer_list -W 'read write append exec create delete save sqlite connect run
            mkdir chmod'
        ;;
    --type) _safewrite_offer file directory symlink fifo socket device ;;
    --only-type) _safewrite_offer_list -W 'file directory fifo socket device' ;;
    --format) _safewrite_offer json jsonl text github junit sh ;;
    --user | --owner | -u | -[R0q]u) _usergroup ;;
    --groups) _safewrite_offer_list -g ;;
    --all-but) _safewrite_offer_list -u ;;
    --root) _filedir -d ;;
    --pid) _pids ;;
    --report)
        _safewrite_offer {json,jsonl,text,github,junit,sh}:
        compopt -o nospace
        ;;
    --paths-from | --policy) _filedir ;;
    --mode | --max-mode | --min-mode | --include | --exclude | --label) ;;
    *)
        if [[ $cur == -* ]]; then
            _safewrite_offer_options --need= --deny= --user= --groups= --type= --owner= --mode= \
                --max-mode= --min-mode= --secure --optional --recursive --one-file-system \
                --include= --exclude= --only-type= --all --paths-from= --null --policy= \
                --all-but= --root= --pid= --known-owner --sticky --absent --require-match \
                --label= --report= --format= --json --strict --no-capabilities --quiet --help --version
        else
            _filedir
        fi
        ;;
    esac
}

# Succeeds for an option of a write that takes the next word as its value.
_safewrite_takes_value() {
    [[ $1 =~ ^-[aCLnpbfvq0]*[mowj]$ ]] || case ${1#--} in
    "$1") return 1 ;;
    if-match | max-size | input-sha256 | validate | verify | mode | owner | backup-file) ;;
    symlinks | special | beneath | strategy | lock-timeout) ;;
    from | block | marker | targets-from | jobs | min-size | on-rollback | root) ;;
    link | exclude | section | before | after) ;;
    *) return 1 ;;
    esac
}

_safewrite_value() {
    case $prev in
    --recover) _safewrite_offer force discard ;;
    --symlinks) _safewrite_offer safe follow refuse replace ;;
    --special) _safewrite_offer refuse replace write ;;
    --strategy) _safewrite_offer auto atomic inplace rename ;;
    --validate | --verify | --on-rollback) mapfile -t COMPREPLY < <(compgen -c -- "$cur") ;;
    --from | --link | --targets-from | --backup-file) _filedir ;;
    --beneath | --root) _filedir -d ;;
    --owner | -*o) _usergroup ;;
    esac
}

_safewrite() {
    local cur prev words cword split
    _init_completion -s -n : || return
    if ((cword > 1)) && [[ ${words[1]} == checkperm ]]; then
        _safewrite_checkperm
        return
    fi

    # A -- before the targets only ends the options; one after them starts the command.
    local i separators=0 has_target='' runs_command='' takes_several='' is_value=''
    for ((i = 1; i < cword; i++)); do
        if [[ $is_value ]]; then
            is_value=''
        elif [[ ${words[i]} == -- ]]; then
            ((++separators))
            if [[ $has_target ]]; then
                _safewrite_command "$separators"
                return
            fi
        elif ((separators > 0)) || [[ ${words[i]} != -?* ]]; then
            has_target=true
        else
            case ${words[i]} in
            --exec) runs_command=true ;;
            --filter) runs_command=true takes_several=true ;;
            --recover | --recover=*) takes_several=true ;;
            --targets-from | --targets-from=*) has_target=true ;;
            --and) has_target='' ;;
            esac
            ! _safewrite_takes_value "${words[i]}" || is_value=true
        fi
    done

    if ((separators == 0)) && [[ $is_value || $split == true ]]; then
        _safewrite_value
    elif ((separators == 0)) && [[ $cur == -* ]]; then
        _safewrite_offer_options --exec --filter --append --recover --if-changed --if-missing \
            --no-clobber --must-exist --if-match= --allow-empty --no-pipefail --max-size= \
            --input-sha256= \
            --validate= --verify= --mode= --owner= --parents --backup --backup-file= --force \
            --symlinks= --special= --beneath= --strategy= --lock-timeout= --no-lock --no-sync \
            --dry-run --json --verbose --quiet --progress --help --version \
            --from= --line --block= --marker= --and --targets-from= --null --jobs= --keep-going \
            --min-size= --must-change --on-rollback= --root= --diff --exit-code \
            --batch --remove --link= --delete --exclude= --dereference --section= --before= --after=
    elif [[ ! $has_target || $takes_several ]]; then
        ((cword > 1)) || _safewrite_offer checkperm
        _filedir
    elif [[ $runs_command ]]; then
        _safewrite_offer --
    fi
}

complete -F _safewrite safewrite
