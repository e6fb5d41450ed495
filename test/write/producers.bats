#!/usr/bin/env bats
# Input from a pipe whose producer fails is refused, and a sound pipeline never is.

load ../lib/common

# More than any pipeline can hold, so whatever prints it is alive when safewrite begins to read.
export FLOOD='head -c 4000000 /dev/urandom'

setup() {
    common_setup
    make_file f
    printf '#!/bin/sh\n%s\nexit "${1:-18}"\n' "$FLOOD" | install /dev/stdin "$SCRATCH/dump"
    PATH=$SCRATCH:$PATH
}

require_exit_statuses() {
    sort -CV <<<"6.15"$'\n'"$(uname -r)" || skip "needs Linux 6.15, which keeps a reaped status"
}

# assert_caught STATUS PROGRAM
assert_caught() {
    assert_error producer_failed "error.exit_status=$1" &&
        assert_json '.error.message | contains($name)' --arg name "'$2'" && assert_content f old
}

@test "a producer that fails or is killed is caught under every shell, at any stage" {
    require_exit_statuses
    for shell in bash dash zsh fish; do
        for pipeline in 'dump' 'dump | cat' 'dump | cat | gzip -1' 'yes | dump | cat'; do
            run "$shell" -c "$pipeline | safewrite --json f"
            assert_caught 18 dump
        done
        run --separate-stderr "$shell" -c "sh -c '$FLOOD; kill -9 \$\$' | cat | safewrite --json f"
        assert_caught 137 sh
    done
}

@test "the message names the program and --no-pipefail, which takes the output" {
    require_exit_statuses
    run sh -c 'dump | safewrite f'
    assert_message 4 "f: the producer 'dump' failed: it exited with status 18; .*--no-pipefail"
    dump | safewrite --no-pipefail f
    assert_stat f %s 4000000
}

@test "a failed producer refuses an append, an edit, a stream and a whole set" {
    require_exit_statuses
    for option in --append --block=b --allow-empty --dry-run '--from=f g --and'; do
        run sh -c "dump | base64 | safewrite $option f"
        assert_message 4 "the producer 'dump' failed"
    done
    run sh -c 'dump | safewrite -'
    assert_message 4 "the producer 'dump' failed"
    assert_content f old
    assert_entries f
}

@test "process substitution, a FIFO and a list of targets have producers too" {
    require_exit_statuses
    for line in 'safewrite --json f < <(dump)' 'safewrite --json --from=<(dump) f' \
        'safewrite --json --from=/dev/stdin f < <(dump); exit' \
        'mkfifo "$SCRATCH/$$"; dump >"$SCRATCH/$$" & safewrite --json --from="$SCRATCH/$$" f; exit'; do
        run bash -c "$line"
        assert_caught 18 dump
    done
    run zsh -c 'safewrite --json f < <(dump)'
    assert_caught 18 dump

    bash -c 'dump > >(safewrite --json f >result; echo $? >status)' || true
    wait_until test -s status
    output=$(<result) status=$(<status)
    assert_caught 18 dump

    run bash -c 'sh -c "echo f; yes \"\" | head -n 200000; exit 2" |
        safewrite --json --filter --targets-from=- -- echo new'
    assert_caught 2 sh
}

@test "a user's producer is seen by that user and by root, and root's is not seen by a user" {
    require_exit_statuses
    make_home_file
    run as_alice sh -c 'dump | gzip -1 | safewrite --json f'
    assert_caught 18 dump
    run sh -c "${AS_ALICE[*]} dump | safewrite --json f"
    assert_caught 18 dump
    run sh -c "dump | ${AS_ALICE[*]} safewrite -v f"
    assert_success
    assert_output --partial 'cannot see how every producer'
}

@test "-v says when a producer cannot be seen, and only then" {
    require_exit_statuses
    run sh -c 'dump 0 | safewrite -v f'
    assert_success
    refute_output --partial 'cannot see'
    exec 5< <(echo gone && exit 3)
    wait $! || true
    run safewrite -v f <&5
    assert_success
    assert_output --partial 'cannot see how every producer'
    assert_content f gone
}

# bats test_tags=release-only
@test "without /proc the write goes ahead" {
    require_root
    run without_proc sh -c 'dump | safewrite -v f'
    assert_success
    assert_output --partial 'cannot see how every producer'
}

@test "a stage that is cut short does not count, whether it gets SIGPIPE or EPIPE" {
    for trap in : "trap '' PIPE"; do
        for pipeline in 'yes | head -n 100000' 'yes | cat | head -n 100000 | cat' \
            'seq inf | { head -n 100000; exec <&-; seq 100000; }'; do
            run timeout 60 bash -c "$trap; { $pipeline | safewrite --json f; } 2>/dev/null"
            assert_ok
        done
    done
    timeout 60 bash -c '{ yes | head -n 3; } > >(safewrite f); wait $!'
    assert_content f y y y
}

@test "status 1 from diff, cmp, grep or the shell's own loop means no, but status 2 is a failure" {
    require_exit_statuses
    seq 200000 >a && seq 2 200001 | tr 1 0 >b
    for shell in bash dash zsh; do
        for producer in 'diff a b' 'cmp -l a b 2>/dev/null' 'dump 0 | grep -ac absent-word' \
            'for i in 1 2; do cat a; [ $i = 1 ]; done' '{ cat a; false; }'; do
            run "$shell" -c "$producer | safewrite --json f"
            assert_ok
        done
        make_file f
        run "$shell" -c 'grep . a missing 2>/dev/null | safewrite --json f'
        assert_caught 2 grep
        run "$shell" -c 'dump 1 | safewrite --json f'
        assert_caught 1 dump
        run "$shell" -c '{ cat a; exit 3; } | safewrite --json f'
        assert_caught 3 "$shell"
    done
}

@test "a producer that closes its output and lives on does not count" {
    start writer bash -c 'sh -c "$FLOOD; exec >&-; $GATE; exit 9" | { safewrite f; echo $? >status; }'
    wait_until test -s status
    assert_content status 0
    assert_stat f %s 4000000
    open_gate
    finish writer
}

@test "what feeds the whole script is no stage of a pipeline inside it" {
    run sh -c 'dump | sh -c "cat | safewrite --json f"'
    assert_ok
}

@test "sponge takes whatever arrives" {
    ln -s "$(command -v safewrite)" "$SCRATCH/sponge"
    dump | sponge f
    assert_stat f %s 4000000
    echo | sponge f
    assert_content f ''
}

# call PROGRAM OPTION CODE: CODE starts $WRITER, feeds it and ends. Waits for the write to end.
call() {
    rm -f result status
    WRITER='safewrite --json f >result; echo $? >status' "$@" 2>/dev/null || true
    wait_until test -s status
    output=$(<result) status=$(<status)
}

@test "a Python caller that dies while it feeds the input is caught, and one that had finished is not" {
    require_exit_statuses
    feed='import os, subprocess
writer = subprocess.Popen(os.environ["WRITER"], shell=True, stdin=subprocess.PIPE)
writer.stdin.write(bytes(4000000))'
    call python3 -c "$feed; os._exit(7)"
    assert_caught 7 python3
    call python3 -c "$feed; os.kill(os.getpid(), 9)"
    assert_caught 137 python3
    call python3 -c "$feed; 1 / 0"
    assert_caught 1 python3
    for ending in 'writer.communicate(); os._exit(7)' pass; do
        call python3 -c "$feed; $ending"
        assert_ok bytes=4000000
    done
}

# bats test_tags=all-only
@test "a Node caller, which uses a socket pair, is treated alike" {
    require_exit_statuses
    feed='const writer = require("child_process").spawn(process.env.WRITER, {shell: true});
        const input = Buffer.alloc(4000000);'
    call node -e "$feed writer.stdin.write(input, () => process.exit(7))"
    assert_error producer_failed error.exit_status=7
    assert_content f old
    call node -e "$feed writer.stdin.end(input); writer.on('exit', () => process.exit(7))"
    assert_ok bytes=4000000
}

# unreaped STATUS COMMAND...: feeds COMMAND from a producer that is reaped only afterwards.
unreaped() {
    python3 -c 'import subprocess, sys
producer = subprocess.Popen(["dump", sys.argv[1]], stdout=subprocess.PIPE)
sys.exit(subprocess.call(sys.argv[2:], stdin=producer.stdout))' "$@"
}

@test "an older kernel shows a failure until the producer is reaped, and refuses nothing sound" {
    for refusal in ENOTTY:PIDFD_GET_INFO ENOSYS:pidfd_open; do
        make_file f
        run unreaped 18 refuse --if-made "${refusal%:*}" "${refusal#*:}" safewrite --json f
        assert_caught 18 dump
        run unreaped 0 refuse "${refusal%:*}" "${refusal#*:}" safewrite --json f
        assert_ok bytes=4000000
        run sh -c "yes | head -n 1000000 | refuse ${refusal/:/ } safewrite --json f"
        assert_ok bytes=2000000
    done
}

@test "real jq, gzip and sqlite3 that fail half way are caught" {
    require_exit_statuses
    { seq 1000000 && echo '{'; } >cut.json
    run sh -c 'jq . cut.json 2>/dev/null | safewrite --json f'
    assert_error producer_failed
    assert_output --partial "'jq'"
    $FLOOD | gzip -1 | head -c 3900000 >cut.gz
    run sh -c 'gzip -dc cut.gz 2>/dev/null | safewrite --json f'
    assert_caught 1 gzip
    run sh -c 'sqlite3 :memory: "select hex(randomblob(3000000))" "select * from missing" 2>/dev/null |
        gzip -1 | safewrite --json f'
    assert_caught 1 sqlite3
}

# bats test_tags=all-only
@test "half a download is not committed" {
    require_exit_statuses
    start server python3 -c 'import socket
server = socket.create_server(("127.0.0.1", 0))
print(server.getsockname()[1], flush=True)
client = server.accept()[0]
client.recv(65536)
client.sendall(b"HTTP/1.1 200 OK\r\nContent-Length: 8000000\r\n\r\n" + bytes(4000000))'
    wait_until test -s "$SCRATCH/server.output"
    run sh -c 'curl -fs --noproxy "*" "http://127.0.0.1:$0/" | safewrite --json f' \
        "$(<"$SCRATCH/server.output")"
    assert_caught 18 curl
    finish server
}

# bats test_tags=all-only,release-only
@test "10,000 pipelines that succeed or are cut short, under load, are never refused" {
    start load sh -c 'while :; do :; done'
    for shell in bash dash; do
        for trap in : "trap '' PIPE"; do
            start "$shell${#trap}" "$shell" -c "$trap"'
                mkdir $$ && cd $$ && count=0
                exec 5>&2 2>/dev/null
                for _ in $(seq 250); do
                    for producer in "echo a" "seq 20000" "seq 9 | sort -r | cat" "yes | head -n 3" \
                        "yes | cat | head -c 70000" "seq 30000 | head -n 1 | cat" "seq inf | sed 5q" \
                        "{ echo a; sleep 0.002; echo b; } | head -n 1" "yes | grep -m 1 y" \
                        "{ yes | head -n 2; }"; do
                        eval "$producer | safewrite --no-sync f 2>&5" && count=$((count + 1))
                    done
                done
                echo $count'
        done
    done
    for job in {bash,dash}{1,12}; do
        finish "$job"
        assert_output 2500
    done
}
