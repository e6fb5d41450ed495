# What the program, its source, its manuals and its schemas each say that the interface is.
# COMMAND is write, checkperm or sponge.

load ../lib/common

PROJECT=$(readlink -f "${BASH_SOURCE[0]%/*}/../..")

# run_command COMMAND ARG...
run_command() {
    case $1 in
    write) safewrite "${@:2}" ;;
    checkperm) safewrite "$@" ;;
    sponge) (exec -a sponge safewrite "${@:2}") ;;
    esac
}

# manual COMMAND [HEADING]: the page as plain text, or one section or subsection of it.
manual() {
    local -A pages=([write]=safewrite [checkperm]=safewrite-checkperm [sponge]=sponge)
    mandoc -Tascii -Owidth=500 "$PROJECT/man/${pages[$1]}.1" | sed 's/.\x08//g' |
        awk -v heading="${2:-}" '{ match($0, /^ */); depth = RLENGTH }
            NF && depth <= top { inside = 0 }
            inside || heading == "" { print }
            depth <= 3 && substr($0, depth + 1) == heading { inside = 1; top = depth }'
}

# The three that follow print an option a line, as in "-m, --mode=MODE".
options_in_help() {
    run_command "$1" --help | sed -nE 's/^(  (-., )|      )(--[^ ]+).*/\2\3/p'
}

options_in_table() {
    local -A tables=([write]=write_options [checkperm]=check_options [sponge]=sponge)
    sed -nE "s/^ *\{\"([^\"]+)\", (0|'(.)'), (NULL|\"([^\"]+)\"),.*/-\3, --\1=\5/p" \
        "$PROJECT/src/cli/${tables[$1]}.c" | sed -E 's/^-, //; s/=$//; s/=\[/[=/'
}

options_in_manual() {
    manual "$1" OPTIONS | sed -nE 's/ \| /|/g; s/^     ((-., )?--[a-z][^ ,]*)(  .*)?$/\1/p' |
        sed -E 's/([^[]=)(.*)/\1\U\2/'
}

# choices COMMAND OPTION: the words that the program accepts, by its answer to a bad one.
choices() {
    local needed=()
    [[ $2 != --only-type ]] || needed=(--recursive)
    run_command "$1" "${needed[@]}" "$2=?" f 2>&1 </dev/null |
        sed -E 's/.*: use //; s/ \(hint.*//; s/,| or / /g' | xargs -n 1 |
        if [[ $2 == --only-type ]]; then grep -vx symlink; else cat; fi
}

# Every COMMAND and OPTION whose value is one of some words.
# shellcheck disable=SC2034
CHOICES=(write:--{recover,symlinks,special,strategy} checkperm:--{need,deny,type,only-type,format})

# schema_words COMMAND JQ_PATH: the words that the schema lists there.
schema_words() {
    jq -r "$2.examples[]" "$PROJECT/schema/$1.schema.json"
}

# assert_same_lines ACTUAL EXPECTED, in any order.
assert_same_lines() {
    [[ $2 ]] || fail "nothing to compare with" || return
    diff <(sort -u <<<"$2") <(sort -u <<<"$1") || fail "< is missing, and > is unexpected"
}
