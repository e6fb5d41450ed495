#!/usr/bin/env bats
# The command line: what is accepted, and the one line that a mistake gets.

load ../lib/common

DIGEST=$(printf %064d 0)

setup() {
    common_setup
    make_file f
}

# assert_usage TEXT ARG...: exit 2 and one line that holds TEXT, with nothing touched.
assert_usage() {
    run safewrite "${@:2}" <<<new
    assert_message 2 ''
    assert_output --partial -- "$1"
    assert_content f old
    assert_entries f
}

# assert_conflict OPTION OPTION
assert_conflict() {
    local command=()
    [[ $* != *--exec* && $* != *--filter* ]] || command=(-- cat)
    assert_usage "${1%%=*}" "$1" "$2" f "${command[@]}"
    assert_output --partial -- "${2%%=*}"
}

@test "--help lists the options on stdout" {
    run --separate-stderr safewrite --help
    assert_success
    for option in append if-changed if-missing no-clobber must-exist if-match input-sha256 \
        max-size allow-empty validate verify mode owner parents backup backup-file force symlinks \
        special beneath lock-timeout no-lock no-sync dry-run json verbose quiet progress help \
        version strategy exec filter recover; do
        assert_output --partial -- "--$option"
    done
    assert_equal "$(safewrite -h)" "$output"
}

@test "--version prints the name and the version" {
    for option in --version -V; do
        run safewrite "$option"
        assert_success
        assert_line --index 0 --regexp '^safewrite [0-9]+\.[0-9]+\.[0-9]+$'
    done
}

@test "help that cannot be written is a failure" {
    run -1 sh -c 'safewrite --help >/dev/full'
}

@test "options may follow the target, be grouped, and take their value either way" {
    safewrite f -m 600 <<<one
    assert_stat f %a 600
    safewrite -qam640 f <<<two
    assert_stat f %a 640
    POSIXLY_CORRECT=1 safewrite f --mode 604 --append <<<three
    assert_stat f %a 604
    assert_content f one two three
}

@test "what follows the command's -- is the command's" {
    safewrite --exec -- -f -- echo --json -- -v
    assert_content ./-f '--json -- -v'
    run safewrite --exec f --unknown -- echo --json
    assert_message 2 --unknown
}

@test "no target, an empty one, or two is a usage error" {
    assert_usage ''
    assert_usage '' ''
    assert_usage extra f extra
    assert_usage extra -- f extra
}

@test "an unknown or abbreviated option is a usage error" {
    assert_usage --bogus --bogus f
    assert_usage -Z -Z f
    assert_usage -Z -qZ f
    assert_usage --appen --appen f
}

@test "a value that is missing, or not wanted, is a usage error" {
    assert_usage --mode f --mode
    assert_usage -m f -m
    assert_usage --append --append=yes f
}

@test "a word that is not among the choices is a usage error" {
    for option in --strategy --symlinks --special --recover; do
        assert_usage "$option" "$option=bogus" f
        assert_usage "$option" "$option=" f
    done
}

@test "a bad mode is a usage error" {
    for mode in '' 8 999 17777 -8 u=1 0x1ff rwx u+q ' 644' 644x u; do
        assert_usage --mode "--mode=$mode" f
    done
}

@test "a bad size is a usage error" {
    for size in '' -1 1Mxyz K 1.5.M 0x10 ' 1' 1Q 99999999999999999999 9999999999T; do
        assert_usage --max-size "--max-size=$size" f
    done
}

@test "a bad owner is a usage error" {
    for owner in '' no-such-user :no-such-group -1 4294967295 99999999999 "$ALICE:"; do
        assert_usage "${owner//:/}" "--owner=$owner" f
    done
}

@test "a bad timeout is a usage error" {
    for seconds in '' -1 soon nan 1s 1.2.3 .; do
        assert_usage --lock-timeout "--lock-timeout=$seconds" f
    done
}

@test "a bad digest is a usage error" {
    for option in --if-match --input-sha256; do
        for digest in '' abc "${DIGEST}0" "${DIGEST%0}g"; do
            assert_usage "$option" "$option=$digest" f
        done
    done
}

@test "an empty script or path, as from an unset variable, is a usage error" {
    for option in --validate --verify --backup-file --beneath; do
        assert_usage "$option" "$option=" f
    done
}

@test "a command is needed by --exec and --filter, and by nothing else" {
    assert_usage --exec --exec f
    assert_usage --filter --filter f --
    assert_usage '' --exec f echo new
    assert_usage --exec f -- echo new
}

@test "options that contradict each other are both named" {
    assert_conflict --exec --filter
    assert_conflict --filter --append
    assert_conflict --append --if-changed
    for creating in --no-clobber --if-missing; do
        for other in --append --filter --must-exist "--if-match=$DIGEST"; do
            assert_conflict "$creating" "$other"
        done
    done
    assert_conflict --no-clobber --if-missing
    assert_conflict --no-lock --lock-timeout=1
}

@test "--recover takes no option about content" {
    for option in --append --exec --filter --if-changed --if-missing --no-clobber --allow-empty \
        --max-size=1 --validate=true --verify=true "--input-sha256=$DIGEST"; do
        assert_conflict --recover "$option"
    done
}

@test "a usage error is JSON too, wherever --json stands" {
    run safewrite --json --bogus f
    assert_error usage schema=1 action=none
    run safewrite --mode=bad f --json
    assert_error usage
    run safewrite --json
    assert_error usage
}

@test "a second check does not silently replace the first" {
    for option in --validate --verify; do
        assert_usage "$option" "$option=false" "$option=true" f
    done
}

@test "an option after -- is explained by the --" {
    make_file x
    for line in '--from=x -- a --and --from=x b' '--from=x a -- --and --from=x b' '-- a -b'; do
        # shellcheck disable=SC2086
        run safewrite $line <<<new
        assert_message 2 "extra argument '-.*': options end at --"
    done
    assert_entries f x
}
