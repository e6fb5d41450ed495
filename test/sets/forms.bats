#!/usr/bin/env bats
# The ways to name the members of a set, and which options cover which of them.

load ../lib/common
load set

# assert_usage REGEX ARG...: the command line is refused, and nothing changes.
assert_usage() {
    local before
    before=$(snapshot)
    run safewrite "${@:2}" <<<new
    assert_message 2 "$1"
    assert_equal "$(snapshot)" "$before"
}

@test "--from reads a file, a pipe or stdin" {
    echo file >from
    safewrite --from=from a
    safewrite --from=<(echo pipe) b
    safewrite --from=- c <<<stdin
    assert_equal "$(cat a b c | xargs)" 'file pipe stdin'
}

@test "an existing target keeps its identity, whatever the source's is" {
    make_file f 640
    setfattr -n user.note -v kept f
    before=$(identity_of f)
    echo new >from && chmod 755 from && setfattr -n user.other -v not from
    safewrite --from=from f
    assert_content f new
    assert_identity f "$before"
}

@test "a new target takes the source's permissions less the umask, without setuid or setgid" {
    make_file key 600
    make_file program 6777
    with_umask 027 safewrite --from=key a --and --from=program b --and --from=<(echo pipe) c \
        --and --from=key -m 644 d
    assert_equal "$(stat -c %a a b c d | xargs)" '600 750 640 644'
}

@test "a source that cannot be read stops the whole set" {
    make_file a
    run safewrite --json a --and --from=absent b <<<new
    assert_outcomes 1 aborted input_failed
    assert_content a old
    assert_entries a
}

@test "two files can be swapped, since every source is read before any target changes" {
    for strategy in atomic inplace; do
        echo first >a && echo second >b
        safewrite --strategy="$strategy" --from=a b --and --from=b a
        assert_equal "$(cat a b | xargs)" 'second first'
    done
}

@test "the part without --from takes stdin or the output of --exec" {
    echo file >from
    safewrite --from=from a --and b <<<stdin
    safewrite --exec c --and --from=from d -- echo command
    assert_equal "$(cat a b c d | xargs)" 'file stdin command file'
    run safewrite --json --exec --from=from b --and a -- sh -c 'echo half; exit 7'
    assert_outcomes 4 aborted command_failed
    assert_equal "$(cat a b | xargs)" 'file stdin'
}

@test "a part's options cover that part alone" {
    echo new >from
    echo 'x = 2' >line
    for name in appended kept replaced saved; do make_file "$name" 644; done
    printf '%s\n' 'x = 1' y >edited
    run safewrite --json --from=from -a appended --and --from=from kept --if-missing \
        --and -m 600 --from=from replaced --if-match="$(sha256_of <replaced)" \
        --and --from=from --backup-file=copy saved --input-sha256="$(sha256_of <from)" \
        --and --from=line --line='^x' edited --validate='grep -q y "$1"' \
        --and --from=from --block=B --marker='// {}' --min-size=10 block \
        --and --from=from -n made
    assert_outcomes 0 appended unchanged replaced replaced replaced created created
    assert_content appended old new
    assert_content kept old
    assert_content edited 'x = 2' y
    assert_content block '// BEGIN B' new '// END B'
    assert_content copy old
    assert_equal "$(stat -c %a appended replaced saved made | xargs)" '644 600 644 644'
}

@test "--owner covers one part, and all of a directory" {
    require_root
    make_files 1 tree/sub
    safewrite a --and --from=tree -o "$ALICE:$TEAM" b <<<new
    assert_equal "$(stat -c %u a b b/sub b/sub/1 | xargs)" "0 $ALICE $ALICE $ALICE"
}

@test "a condition that fails for one part stops every part" {
    make_file a && make_file b && echo new >from
    other=$(sha256_of <<<other)
    for case in "3 exists -n" "3 target_mismatch --if-match=$other" \
        "4 input_mismatch --input-sha256=$other" "4 validation_failed --validate=false"; do
        read -r exit_status code option <<<"$case"
        run safewrite --json --from=from a --and --from=from "$option" b --and --from=from c
        assert_outcomes "$exit_status" aborted "$code" aborted
    done
    run safewrite --json --from=from a --and --from=from --must-exist c
    assert_outcomes 3 aborted target_missing
    assert_equal "$(cat a b | xargs)" 'old old'
    assert_entries a b from
}

@test "the run's options cover every part, wherever they stand" {
    make_file a && make_file b && make_file same && echo new >from
    run safewrite --from=from a --and --strategy=inplace --from=from b --backup \
        --and --from=b same -C --json
    assert_members '"\(.action) \(.strategy)"' 'replaced inplace' 'replaced inplace' 'unchanged null'
    assert_entries a a~ b b~ same from
}

@test "two targets without a form for several are a usage error that shows the forms" {
    assert_usage "extra argument 'b'.*--and.*--from=DIR.*--filter A B" a b
}

@test "parts that do not fit together are usage errors" {
    make_file from
    assert_usage 'only one target can take stdin' a --and b
    assert_usage 'only one target can take stdin' --from=- a --and b
    assert_usage 'missing TARGET' a --and --from=from
    assert_usage 'missing TARGET' --and --from=from a
    assert_usage '--from can be given only once' --from=from a --from=from b
    assert_usage 'extra argument' --from=from a b
    assert_usage '--exec needs a target that has no --from' \
        --exec --from=from a --and --from=from b -- echo
    assert_usage 'cannot be used together' --filter a --and b -- cat
    assert_usage '--targets-from needs --filter' --targets-from=from
    assert_usage '--null needs --targets-from' -0 --filter from -- cat
    assert_usage 'bad --jobs' -j0 --filter from -- cat
    assert_usage 'absent: cannot read' --filter --targets-from=absent -- cat
}

@test "an option that names one digest or one path is a usage error for a part of several" {
    make_files 2 tree
    digest=$(sha256_of <tree/1)
    for option in --if-match="$digest" --input-sha256="$digest" --backup-file=copy; do
        assert_usage "${option%%=*} is about one file" "$option" --from=tree out
        assert_usage "${option%%=*} is about one file" "$option" --filter tree/1 tree/2 -- cat
    done
}

@test "one file that two parts reach is a usage error that names both" {
    make_file f && ln f hard && ln -s f soft && ln -s . here && ln -s absent dangling
    make_files 1 tree
    for pair in 'f ./f' 'f hard' 'soft f' 'absent here/absent' 'absent dangling' 'a/b a/./b'; do
        read -r first second <<<"$pair"
        assert_usage "'$first' and '$second' are the same file" -p "$first" --and --from=f "$second"
    done
    assert_usage "'out/1' and 'out/1' are the same file" -p --from=tree out --and out/1
}

@test "a backup that would take the place of a member is a usage error" {
    make_file a && make_file b
    assert_usage "backup of 'a' would take the place of 'a~'" --backup a --and --from=b a~
    assert_usage "backup of 'a' would take the place of that of 'b'" \
        --backup-file=copy a --and --from=a --backup-file=./copy b
}

@test "one part cannot be a file where another needs a directory" {
    echo new >from
    run safewrite -p --from=from a --and --from=from a/b
    assert_failure
    assert_entries from
}

@test "a stream cannot be one of several members" {
    make_file f
    mkfifo pipe
    for stream in /dev/null pipe; do
        run safewrite --special=write f --and --from=f "$stream" <<<new
        assert_message 2 'one of several'
    done
    assert_content f old
}

@test "--from=DIR writes each file at its path under the target, and deletes nothing" {
    make_files 1 tree new && make_files 1 tree/a/b new && echo new >tree/.hidden
    mkdir out && make_file out/1 600 && make_file out/extra
    run safewrite --json --from=tree out
    assert_members '"\(.path) \(.action)"' 'out/.hidden created' 'out/1 replaced' 'out/a/b/1 created'
    assert_stat out/1 %a 600
    assert_equal "$(diff -r tree out)" 'Only in out: extra'
}

@test "--from=DIR makes directories with the source's mode less the umask, and writable" {
    make_files 1 tree/private/open && make_files 1 tree/closed
    chmod 775 tree && chmod 700 tree/private && chmod 777 tree/private/open && chmod 555 tree/closed
    with_umask 022 safewrite --from=tree out
    assert_equal "$(stat -c %a out out/private out/private/open out/closed | xargs)" '755 700 755 755'
}

@test "--from=DIR makes the target's parents only with --parents" {
    make_files 2 tree
    run safewrite --from=tree a/b/out
    assert_failure 1
    assert_entries tree
    safewrite --parents --from=tree/ a/b/out/
    diff -r tree a/b/out
}

@test "the directories that were made are removed on failure, and no others" {
    make_files 1 tree/a/b && make_files 1 tree/there
    mkdir -p out/there
    before=$(snapshot)
    for check in --validate=false --verify=false; do
        run -4 safewrite --from=tree out "$check"
        run -4 safewrite --parents --from=tree x/y/out "$check"
        assert_equal "$(snapshot)" "$before"
    done
}

@test "a special file in the source directory is refused" {
    make_files 1 tree
    mkfifo tree/odd
    run safewrite --json --from=tree out
    assert_outcomes 1 aborted not_regular
    assert_entries tree
}

@test "an empty file in the source directory is refused only where it would empty a target" {
    mkdir tree out && touch tree/{empty,missing} out/empty
    safewrite --from=tree out
    assert_file_empty out/missing
    touch tree/full && make_file out/full
    run safewrite --json --from=tree out
    assert_outcomes 4 aborted empty_input aborted
    assert_content out/full old
    safewrite --allow-empty --from=tree out
    assert_file_empty out/full
}

@test "a source directory without files is empty input" {
    mkdir -p tree/sub
    run safewrite --json --from=tree out
    assert_error empty_input
    assert_entries tree
}

@test "files are rewritten unless -C is given, which leaves those that are the same alone" {
    make_files 2 tree && make_files 2 out
    run safewrite --json --from=tree out
    assert_outcomes 0 replaced replaced
    echo new >tree/2
    before=$(stat -c '%i %y' out/1)
    run safewrite --json -C --from=tree out
    assert_outcomes 0 unchanged replaced
    assert_stat out/1 '%i %y' "$before"
    assert_content out/2 new
}

@test "--filter runs once for each target, which it finds as given in SAFEWRITE_TARGET" {
    mkdir d && echo 1 >a && echo 2 >d/b && ln -s d/b link
    safewrite --filter ./a link -- sh -c 'cat; echo "$SAFEWRITE_TARGET"'
    assert_content a 1 ./a
    assert_content d/b 2 link
}

@test "--filter runs once for a file that is reached twice" {
    make_file f && ln f hard && ln -s f soft && make_file g
    run safewrite --json --filter f ./f g hard soft g -- sed 's/$/+/'
    assert_members .path f g
    assert_equal "$(cat f hard g | xargs)" 'old+ old+ old+'
}

@test "--targets-from reads lines, or with -0 names that end in a zero byte" {
    make_file 'a b' && make_file ./-c && make_file $'d\ne'
    printf 'a b\n-c' >list
    safewrite --filter --targets-from=list -- sed 's/$/1/'
    printf '%s\0' 'a b' $'d\ne' | safewrite --filter --targets-from=- -0 -- sed 's/$/2/'
    assert_equal "$(cat 'a b' ./-c $'d\ne' | xargs)" 'old12 old1 old2'
}

@test "an empty list of targets succeeds, and runs nothing" {
    run safewrite --json --filter --targets-from=/dev/null --verify='touch ran' -- touch ran
    assert_silent_success
    assert_not_exists ran
}

@test "--dry-run predicts each member and changes nothing" {
    make_set
    before=$(snapshot)
    run safewrite --json --dry-run --verify=false "${SET[@]}"
    assert_members '"\(.action) \(.strategy)"' 'replaced atomic' 'replaced inplace' 'created atomic'
    assert_equal "$(snapshot)" "$before"
}

@test "--allow-empty covers only its own part" {
    make_file a && : >empty
    run safewrite --json --from=empty a --and --allow-empty --from=empty b
    assert_outcomes 4 empty_input aborted
    safewrite --from=a c --and --allow-empty --from=empty b
    assert_content a old
    assert_size_zero b
}

@test "an option of the whole run cannot have different values in two parts" {
    make_file x
    for pair in max-size=1K:1G strategy=atomic:inplace symlinks=refuse:follow lock-timeout=1:2; do
        values=${pair#*=}
        first=--${pair%=*}=${values%:*} second=--${pair%=*}=${values#*:}
        run safewrite "$first" --from=x a --and "$second" --from=x b
        assert_message 2 'covers the whole run'
        assert_entries x
        safewrite "$second" "$first" --from=x a --and "$first" --from=x b
        rm a b
    done
}

@test "a name in a list of files to filter must exist, unlike one on the command line" {
    make_file a
    for name in 'a ' missing/b; do
        run safewrite --json --filter --targets-from=- -- echo new <<<$'a\n'"$name"
        assert_outcomes 3 aborted target_missing
    done
    assert_entries a
    safewrite --filter b --targets-from=- -- echo new <<<a
    assert_content b new
}

@test "under --strategy=rename each hard link is a member" {
    make_file a && ln a b && ln a c
    before=$(stat -c %i a)
    run -4 safewrite -q --strategy=rename --filter a b --verify=false -- echo new
    run -137 safewrite -q --strategy=rename --filter a b --verify='kill -KILL $PPID' -- echo new
    safewrite -q -w 5 --recover b
    assert_equal "$(stat -c '%i %h' a b | sort -u)" "$before 3"
    safewrite -q --strategy=rename --filter a b ./a -- sh -c 'cat; echo "$SAFEWRITE_TARGET"'
    assert_content a old a
    assert_content b old b
    assert_content c old
}
