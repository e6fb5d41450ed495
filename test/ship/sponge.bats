#!/usr/bin/env bats
# safewrite under the name sponge, beside the one from moreutils.

load ../lib/common

setup() {
    common_setup
    mkdir "$SCRATCH"/{ours,theirs}
    ln -s "$(command -v safewrite)" "$SCRATCH/ours/sponge"
    ln -s /usr/bin/sponge "$SCRATCH/theirs/sponge"
    [[ $("$SCRATCH/theirs/sponge" -h) != *safewrite* ]] || skip "needs the sponge of moreutils"
}

# outcome ours|theirs SCRIPT: runs it in a fresh directory, where f holds "old".
outcome() (
    mkdir "$1" && cd "$1" && make_file f || return
    PATH=$SCRATCH/$1:$PATH bash -ec "$2" </dev/null 2>"$SCRATCH/$1.stderr"
)

tree_of() (
    cd "$1" || return
    find . -mindepth 1 -printf '%P %y %m %l\n' -type f -exec cksum {} \; | sort
)

# assert_both SCRIPT OURS THEIRS: what it prints with each.
assert_both() {
    run outcome ours "$1"
    assert_success
    assert_output "$2"
    run outcome theirs "$1"
    assert_success
    assert_output "$3"
}

# assert_alike SCRIPT OUTPUT: both print this, and leave the same files.
assert_alike() {
    assert_both "$1" "$2" "$2"
    assert_equal "$(tree_of ours)" "$(tree_of theirs)"
    rm -r ours theirs
}

@test "a file is replaced, keeping its mode, or created under the umask" {
    assert_alike 'chmod 640 f; echo new | sponge f; cat f' new
    assert_alike 'umask 027; echo new | sponge g; stat -c %a g' 640
}

@test "a pipeline can read the file, however large" {
    assert_alike 'seq 500000 >f; tac f | sponge f; head -n 1 f' 500000
}

@test "with no file, or /dev/stdout, sponge writes to stdout" {
    assert_alike 'echo new | sponge' new
    assert_alike 'echo new | sponge -a' new
    assert_alike 'echo new | sponge /dev/stdout' new
    assert_alike 'echo new | sponge >>f; xargs <f' 'old new'
    assert_alike 'sponge | wc -c' 0
}

@test "-a appends, before or after the name, and creates" {
    assert_alike 'echo a | sponge -a f; echo b | sponge f -a; xargs <f' 'old a b'
    assert_alike 'cat f | sponge -a f; xargs <f' 'old old'
    assert_alike 'echo new | sponge -a g; cat g' new
}

@test "empty input is written" {
    assert_alike 'sponge f; wc -c <f' 0
    assert_alike 'sponge g; sponge -a h; sponge -a f; cat f g h' old
}

@test "-, checkperm and what follows -- are file names" {
    assert_alike 'echo new | sponge -; cat ./-' new
    assert_alike 'echo new | sponge checkperm; cat checkperm' new
    assert_alike 'echo new | sponge -- -a; cat ./-a' new
}

@test "links are written through, dangling or not" {
    assert_alike 'ln -s f l; echo new | sponge l; cat f' new
    assert_alike 'ln -s g l; echo new | sponge l; cat g' new
}

@test "another user's link, which safewrite itself would refuse, is written through" {
    require_root
    assert_alike 'ln -s f l; chown -h $BOB l; echo new | sponge l; cat f' new
}

@test "FIFOs and devices are written to" {
    assert_alike 'mkfifo p; echo new | sponge p & cat p; wait $!' new
    assert_alike 'echo new | sponge /dev/null' ''
}

@test "a stranger's link, FIFO or socket is refused where the kernel protects sticky directories" {
    require_root
    make_directory shared 1777
    make_file f 600
    as_bob ln -s ../f shared/link
    as_bob mkfifo shared/fifo
    run -1 with_protections 1 1 "$SCRATCH/ours/sponge" shared/link <<<new
    assert_output --partial fs.protected_symlinks
    assert_content f old
    run -1 with_protections 1 1 "$SCRATCH/ours/sponge" shared/fifo <<<new
    assert_output --partial fs.protected_fifos
    python3 -c 'import socket; socket.socket(socket.AF_UNIX).bind("shared/socket")'
    chown "$BOB" shared/socket
    run -1 "$SCRATCH/ours/sponge" shared/socket <<<new
    assert_output --partial 'in a shared sticky directory'
    with_protections 0 0 "$SCRATCH/ours/sponge" shared/link <<<new
    assert_content f new
}

@test "a lock that the calling script holds is not waited for" {
    assert_alike 'flock f sh -c "echo new | sponge f"; cat f' new
    assert_alike '{ flock 9; echo new | sponge -a f; } 9<f; xargs <f' 'old new'
}

@test "runs that inherit one lock still take turns" {
    make_file f
    PATH=$SCRATCH/ours:$PATH
    hold_lock f
    run sh -c 'for i in $(seq 30); do echo "$i" | sponge -a f & done; wait'
    assert_silent_success
    assert_equal "$(sort -n f | xargs)" "old $(seq 30 | xargs)"
}

# race_under_lock NAME [PREFIX]...: an append to NAME waits, and says so, while one to f is half way.
race_under_lock() {
    exec 9<f
    flock 9
    pause_after fsync "$SCRATCH/ours/sponge" -a f <<<first
    start second "${@:2}" "$SCRATCH/ours/sponge" -a "$1" <<<second
    wait_until grep -q 'waiting for the lock, which another process' "$SCRATCH/second.output"
    resume
    assert_silent_success
    finish second
    assert_success
    assert_content f $'old\nfirst\nsecond'
}

@test "runs that inherit one lock take turns on two links to the file" {
    make_file f
    mkdir d && ln f d/g
    race_under_lock d/g
}

@test "a user who cannot write the locked directory still takes turns under an inherited lock" {
    require_root
    make_file f 666
    chmod 755 .
    hold_lock .
    race_under_lock f as_bob
}

@test "two runs take turns under an inherited lock when only one meets somebody's fcntl lock" {
    make_file f
    exec 9<f
    flock 9
    start reader python3 -c 'if True:
        import fcntl, signal
        file = open("f")
        fcntl.lockf(file, fcntl.LOCK_SH)
        signal.pause()'
    wait_until grep -q "POSIX .*:$(stat -c %i f) " /proc/locks
    pause_after fsync "$SCRATCH/ours/sponge" f <<<first
    kill "$(pid_of reader)"
    finish reader
    start second "$SCRATCH/ours/sponge" -a f <<<second
    wait_until grep -q 'waiting for the lock, which pid' "$SCRATCH/second.output"
    resume
    assert_silent_success
    finish second
    assert_success
    assert_content f $'first\nsecond'
}

@test "a script that reads the file under its own lock is not disturbed" {
    assert_alike 'seq 6 >f; exec 9<f; flock 9
        while read -r job; do echo "$job"; tail -n +2 f | sponge f; done <f | xargs' '1 2 3 4 5 6'
}

@test "as with moreutils, the caller's lock stays on the file that was replaced" {
    assert_alike 'flock f sh -c "echo new | sponge f; flock -n f echo free"; cat f' $'free\nnew'
}

@test "under a shared lock, the other readers keep the old content" {
    assert_alike 'exec 9<f; flock -s 9; echo new | flock -s f sponge f; cat - f <&9' $'old\nnew'
}

@test "a caller's fcntl lock on the whole file is not waited for either" {
    assert_alike 'echo new | flock f python3 -c "if True:
        import fcntl, os
        file = open(\"f\", \"a\")
        fcntl.lockf(file, fcntl.LOCK_EX)
        exit(os.system(\"sponge f\") != 0)"; cat f' new
}

@test "a running program is replaced under the caller's lock too" {
    cp /bin/sleep f
    start program ./f 600
    wait_until test "/proc/$(pid_of program)/exe" -ef f
    run flock f "$SCRATCH/ours/sponge" f <<<new
    assert_silent_success
    assert_content f new
}

@test "unlike that of moreutils, this sponge waits for anybody else's lock" {
    make_file f
    hold_lock f
    start writer sh -c 'exec "$0" f 9<f' "$SCRATCH/ours/sponge" <<<new
    wait_until grep -q 'waiting for the lock' "$SCRATCH/writer.output"
    assert_content f old
    release_lock
    finish writer
    assert_success
    assert_content f new
}

@test "a directory, a missing directory and an empty name are failures" {
    assert_alike 'for name in . no/such ""; do echo new | sponge "$name" || echo $?; done | xargs' \
        '1 1 1'
}

@test "unlike that of moreutils, this sponge keeps hard links and extended attributes" {
    assert_both 'ln f g; setfattr -n user.a -v kept f; echo new | sponge f
        cat g; getfattr --only-values -n user.a f || echo lost' $'new\nkept' $'old\nlost'
}

@test "unlike that of moreutils, this sponge keeps the owner" {
    require_root
    assert_both 'chown $ALICE f; echo new | sponge f; stat -c %u f' "$ALICE" 0
}

@test "unlike that of moreutils, this sponge refuses a read-only file" {
    prefix=''
    ((EUID != 0)) || prefix='setpriv --bounding-set=-dac_override'
    assert_both "chmod 444 f; echo new | $prefix sponge f || echo \$?; cat f" $'1\nold' new
}

@test "unlike that of moreutils, this sponge refuses a second file and an unknown option" {
    assert_both 'echo a | sponge f g || echo $?; cat f; echo b | sponge -x f || echo $?; cat f' \
        $'2\nold\n2\nold' $'a\nb'
}

@test "-h and -V write nothing" {
    run "$SCRATCH/ours/sponge" -h f <<<new
    assert_success
    assert_line 'Usage: sponge [-a] [FILE]'
    run "$SCRATCH/ours/sponge" -V f <<<new
    assert_output "$(safewrite --version)"
    assert_entries
}

@test "a hint does not pass safewrite's options off as sponge's" {
    run "$SCRATCH/ours/sponge" missing/f <<<new
    assert_failure 1
    assert_output --partial '(hint, for safewrite itself: --parents'
}
