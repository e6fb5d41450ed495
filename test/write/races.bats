#!/usr/bin/env bats
# Many writers at once: no update is lost, and where one must win, one does.
# filesystems: ext4 tmpfs

load ../lib/common

# race COUNT SCRIPT: runs SCRIPT that many times at once, with its number as $1, and sets $output
# to a tally of the exit statuses such as "1x0 49x3".
race() {
    seq "$1" | xargs -P "$1" -n 1 sh -c "$2"' >>"$SCRATCH/log" 2>&1; echo $?' sh >"$SCRATCH/exits"
    output=$(sort "$SCRATCH/exits" | uniq -c | awk '{ print $1 "x" $2 }' | xargs)
    sort -u "$SCRATCH/log" | head
}

# The command counts its runs too: each filter must run exactly once.
assert_increments() {
    race 200 "safewrite -q -w 600 $1 --filter f -- \
        sh -c 'read -r n; echo >>\"\$SCRATCH/runs\"; echo \$((n + 1))'"
    assert_output 200x0
    assert_content f 200
    assert_equal "$(wc -l <"$SCRATCH/runs")" 200
}

assert_appends() {
    race 200 "printf '%05000d\n' \$1 | safewrite -q -w 600 $1 --append f"
    assert_output 200x0
    sort f | cmp - <(printf '%05000d\n' {1..200})
}

@test "none of 200 atomic increments is lost" {
    echo 0 >f
    assert_increments --strategy=atomic
}

@test "none of 200 increments in place is lost" {
    echo 0 >f
    assert_increments --strategy=inplace
}

@test "none of 200 increments from a missing file is lost" {
    assert_increments ''
}

@test "none of 200 atomic appends is lost" {
    touch f
    assert_appends --strategy=atomic
}

@test "none of 200 appends in place is lost" {
    touch f
    assert_appends --strategy=inplace
}

@test "none of 200 appends to a missing file is lost" {
    assert_appends ''
}

@test "of 50 --no-clobber runs one wins" {
    race 50 'echo $1 | safewrite --json -n f'
    assert_output '1x0 49x3'
    assert_equal "$(grep -c '"code":"exists"' "$SCRATCH/log")" 49
    assert_entries f
}

@test "of 50 --if-match runs one wins" {
    for strategy in atomic inplace; do
        make_file f
        race 50 "echo \$1 | safewrite -q --strategy=$strategy --if-match=$(sha256_of <f) f"
        assert_output '1x0 49x3'
    done
}

@test "of 50 --if-missing runs one command runs" {
    race 50 "safewrite -q --if-missing --exec f -- sh -c 'echo \$\$ | tee -a runs'"
    assert_output 50x0
    cmp f runs
}

@test "50 plain writers of a missing file all succeed" {
    race 50 'echo $1 | safewrite -q f'
    assert_output 50x0
    assert_entries f
}

@test "no update is lost between filters and appends, whatever their strategies" {
    race 60 'case $(($1 % 3)) in
        0) echo $1 | safewrite -q --append f ;;
        1) safewrite -q --filter f -- sh -c "cat; echo $1" ;;
        2) safewrite -q --strategy=inplace --verify=true --filter f -- sh -c "cat; echo $1" ;;
        esac'
    assert_output 60x0
    assert_equal "$(sort -n f)" "$(seq 60)"
}

@test "one whole input wins among eight writers of a hard-linked file, half with the same pid" {
    require_root
    make_file f && ln f link
    for i in {1..8}; do pattern "$i" $((i * 300000)) >"$SCRATCH/$i"; done
    race 8 'unshare $([ $1 -le 4 ] && echo --pid --fork --mount-proc) safewrite -q f <"$SCRATCH/$1"'
    assert_output 8x0
    cmp link "$SCRATCH/$(head -c 1 f)"
}

@test "of 60 increments, none that --verify rejects or that is killed there counts" {
    for strategy in atomic inplace; do
        echo 0 >f
        race 60 'case $(($1 % 3)) in
            0) verdict=true ;;
            1) verdict=false ;;
            2) verdict="kill -KILL \$PPID" ;;
            esac
            safewrite -q -w 600 -b --strategy='"$strategy"' --verify="$verdict" --filter f -- \
                awk "{ print \$1 + 1 }"'
        assert_output '20x0 20x137 20x4'
        safewrite -q --recover f
        assert_content f 20
        assert_content f~ 19
        assert_entries f f~
    done
}

@test "no --if-missing run exits 0 for a file that is then rolled back" {
    # All 40 arrive while the file that is to be rolled back has the name.
    start first safewrite -q --if-missing --verify="$GATE; false" f <<<rejected
    await_gate
    open_gate_for_all() {
        local result=0
        wait_until has_lock_waiters 40 || result=$?
        open_gate
        return "$result"
    }
    start opener open_gate_for_all
    race 40 'if [ $(($1 % 2)) = 0 ]; then
            echo rejected | safewrite -q --if-missing --verify=false f || [ $? = 4 ]
        else
            echo accepted | safewrite -q --if-missing f && grep -qx accepted f
        fi'
    assert_output 40x0
    finish opener
    assert_success
    finish first
    assert_failure 4
    assert_entries f
}
