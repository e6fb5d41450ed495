#!/usr/bin/env bats
# Other programs that hold the target: by a mount, by a descriptor, or as the script that they run.

load ../lib/common

# start_writer REDIRECTION [COMMAND_PREFIX]...: holds f open, and writes "later" at `finish_writer`.
start_writer() {
    rm -f "$SCRATCH"/{at-gate,gate-open}
    start writer "${@:2}" sh -c "exec 5$1f; $GATE; echo later >&5"
    await_gate
}

finish_writer() {
    open_gate
    finish writer
}

# start_script SHELL: f is a script that this shell is in the middle of.
start_script() {
    rm -f "$SCRATCH"/{at-gate,gate-open}
    printf '%s\necho old\n' "$GATE" >f
    start script "$1" f
    await_gate
}

@test "a file that is mounted into a container is written in place, by root or its owner" {
    make_home_file
    start_container f
    run put --dry-run f <<<new
    assert_ok strategy=inplace reason=mounted
    run put --strategy=atomic f <<<new
    assert_error atomic_impossible
    run put f <<<new
    assert_ok strategy=inplace reason=mounted
    run as_alice safewrite --json -C --filter f -- sed s/new/newer/
    assert_ok strategy=inplace reason=mounted
    finish_container
    assert_output newer
    run put f <<<newest
    assert_ok strategy=atomic
}

@test "a mount in our own namespace counts, whatever the names and the way to the file" {
    require_root
    mkdir 'a b' view && make_file 'a b/f\g' && make_file 'a b/other' && touch inside
    bind_mount 'a b/f\g' inside
    bind_mount 'a b' view
    run put 'view/f\g' <<<new
    assert_ok strategy=inplace reason=mounted
    assert_content inside new
    run put view/other <<<new
    assert_ok strategy=atomic
}

@test "a mount counts that is made while the input, a validator or the lock is awaited" {
    require_root
    for name in f g h; do
        make_file "$name" && touch "inside-$name"
    done
    run put --exec f -- sh -c 'sleep 0.1 && mount --bind f inside-f && echo new'
    umount inside-f
    assert_ok reason=mounted
    run put g --validate='sleep 0.1 && mount --bind g inside-g && test -s "$1"' <<<new
    umount inside-g
    assert_ok reason=mounted

    hold_lock h
    start writer safewrite --json h <<<new
    wait_until compgen -G '.safewrite-*-queue~'
    bind_mount h inside-h
    release_lock
    finish writer
    assert_ok reason=mounted
}

@test "--strategy=rename leaves a container the old file, and says so" {
    require_root
    make_file f
    start_container f
    run put --strategy=rename f <<<new
    assert_warning identity_changed
    finish_container
    assert_output old
}

@test "a mounted program or library is still replaced by a rename" {
    require_root
    cp "$(type -P true)" f
    start_container f
    run put f <"$(type -P false)"
    assert_ok strategy=atomic
}

@test "a mount in a user namespace counts only if that belongs to the owner" {
    require_user_namespaces
    make_home_file
    start_container f as_bob unshare --map-root-user
    run put f <<<new
    assert_ok strategy=atomic
    finish_container
    start_container f as_alice unshare --map-root-user
    run put f <<<newer
    assert_ok strategy=inplace reason=mounted
}

@test "a log that is open for appending is written in place, and gets its later lines" {
    printf '%s\n' 1 2 3 >f
    start_writer '>>'
    run put --strategy=atomic f <<<new
    assert_error atomic_impossible
    run put --filter f -- tail -n 1
    assert_ok strategy=inplace reason=in_use
    finish_writer
    assert_content f 3 later
}

@test "a file that is open for other writing is refused, unless a strategy is named" {
    make_file f
    start_writer '<>'
    for option in --strategy={auto,atomic} --append --dry-run; do
        run put "$option" f <<<new
        assert_error in_use
    done
    run safewrite f <<<new
    assert_message 3 'pid [0-9]+ \(s.*\) has it open for writing.*--strategy=inplace'
    run put -C f <<<old
    assert_ok action=unchanged
    run put --strategy=inplace f <<<new
    assert_ok
    run put --strategy=rename f <<<newer
    assert_warning identity_changed
}

@test "an open SQLite database is refused" {
    sqlite3 f 'create table t (x)'
    start_fed database sqlite3 f
    feed 'select count(*) from t;'
    wait_until test -s "$SCRATCH/database.output"
    run put f <<<new
    assert_error in_use
    end_input
    finish database
    run put f <<<new
    assert_ok strategy=atomic
}

@test "a writer whose flags cannot be seen is refused, and where nobody can be asked it is renamed" {
    make_home_file
    start_writer '>>'
    run as_alice safewrite --json f <<<new
    assert_error in_use
    run inject fcntl:error=EINVAL -P f safewrite --json f <<<new
    assert_ok strategy=atomic
}

@test "a caller's own descriptor does not count, unless it appends" {
    make_file f
    run python3 -c 'import subprocess
with open("f", "r+"):
    subprocess.run(["safewrite", "--json", "f"], input=b"new\n")'
    assert_ok strategy=atomic
    run bash -c 'exec 5<>f; echo newer | cat | safewrite --json f'
    assert_ok strategy=atomic
    run bash -c 'exec 5>>f; safewrite --json f <<<newest 5>&-; echo later >&5'
    assert_ok strategy=inplace reason=in_use
    assert_content f newest later
}

# bats test_tags=release-only
@test "without /proc the caller's own descriptor still does not count, and another's is refused" {
    require_root
    make_file f
    run without_proc sh -c 'exec 5<>f; echo new | safewrite --json f'
    assert_ok strategy=atomic
    start_writer '<>'
    run without_proc safewrite --json f <<<newer
    assert_error in_use
}

@test "a shell that appends in a loop is not taken for another kind of writer" {
    start appender bash -c 'while :; do echo x >>f; done'
    wait_until test -s f
    for _ in {1..100}; do
        safewrite --no-sync --append f <<<new
    done
    assert_equal "$(grep -c new f)" 100
}

@test "--force says why it cannot replace a file that is mounted elsewhere" {
    make_home_file 444
    start_container f
    run as_alice safewrite --force f <<<new
    assert_message 1 'hint: --force does not help .*mounted somewhere else'
}

@test "a holder is not shown content that a narrower mode or another owner is to keep from it" {
    require_root
    for holder in 'start_container f' 'start_writer >>'; do
        rm -f f && make_file f 644
        $holder
        for option in --mode=600 --owner="$ALICE" --owner=":$TEAM"; do
            run put "$option" f <<<secret
            assert_error in_use
        done
        run put --append --mode=600 f <<<secret
        assert_error in_use
        run put --mode=664 f <<<new
        assert_ok strategy=inplace
        run put --mode=600 --strategy=inplace f <<<secret
        assert_ok
        stop_background_jobs
    done
}

@test "a script that a shell is running is not overwritten in place" {
    for shell in bash dash zsh; do
        start_script "$shell"
        ln -f f link
        run put f <<<'echo new'
        assert_error io_error error.errno=ETXTBSY
        assert_output --partial "pid $(pid_of script) ($shell) is running this script"
        run safewrite --from=link other --and f <<<'echo new'
        assert_message 1 'is running this script.*--strategy=rename'
        open_gate && finish script
        assert_output old
        run put f <<<'echo new'
        assert_ok strategy=inplace
    done
}

@test "--strategy=inplace overwrites a running script with a warning, and an append needs none" {
    start_script bash
    run put --append f <<<'echo more'
    assert_ok
    run put --strategy=inplace --line='^echo old' f <<<'echo new'
    assert_warning script_running
}

@test "a running script is replaced by a rename, and the shell runs the old one" {
    start_script bash
    run put f <<<'echo new'
    assert_ok strategy=atomic
    open_gate && finish script
    assert_output old
}

@test "a file that a shell only reads is no running script" {
    make_file f && ln f link
    start reader bash -c "exec 10<f 11>>f; $GATE" job f
    await_gate
    run put f <<<new
    assert_ok strategy=inplace
}
