#!/usr/bin/env bats
# Paths that change during the check, and what a check may do to the system.

load checks

@test "a directory that vanishes during the check is missing" {
    mkdir d
    pause_after openat -P d safewrite checkperm d
    rmdir d
    resume
    assert_success
    assert_each '"\(.status) \(.code)"' 'warn missing'{,}
}

@test "nothing can be made in a directory that has been removed" {
    mkdir d
    cd d
    rmdir ../d
    run check --need=create f
    assert_check error missing creatable=false
    run check --need=write .
    assert_check error missing
}

@test "a file that is replaced during the check is not missing" {
    make_file f 600
    pause_after openat -P f safewrite checkperm --need=read f
    safewrite --mode=640 f <<<new
    resume
    assert_check ok ok file.mode=0640
}

@test "a directory that is swapped during the check gives the facts of one object" {
    make_directory d 755
    make_file d/f 640
    make_directory other 700
    make_file other/f 600
    pause_after openat -P d safewrite checkperm --mode=640 --need=read d/f
    mv d moved
    ln -s other d
    resume
    assert_success
    assert_each .file.mode 0640 0640
}

@test "entries that vanish from a tree, or turn into links, are skipped" {
    mkdir -p t/{gone,swapped} elsewhere
    touch t/{a,b} elsewhere/f
    for question in --need=read --max-mode=7777; do
        cp -r t copy
        pause_after getdents64 safewrite checkperm -R --all "$question" copy
        rm -r copy/{a,gone,swapped}
        ln -s ../elsewhere copy/swapped
        resume
        assert_success
        assert_paths copy copy/b
        rm -r copy
    done
}

@test "a file that turns into a directory is entered" {
    mkdir t
    touch t/a
    pause_after getdents64 safewrite checkperm -R --all --max-mode=7777 t
    rm t/a
    mkdir -p t/a/b
    resume
    assert_paths t t/a t/a/b
}

# Stops a check of t at the bottom of a chain that is deeper than the directories kept open.
pause_at_bottom() {
    local chain=t/1/2/3/4/5/6/7/8/9
    mkdir -p "$chain" away
    touch t/{,1/}f{1..20} away/stray
    pause_after getdents64 -P "$chain" "$@" safewrite checkperm -R --all --only-type=file \
        --max-mode=7777 t
}

@test "moving a directory out from under the check does not lead it elsewhere" {
    pause_at_bottom
    mv t/1/2 away
    resume
    assert_success
    assert_paths t/{,1/}f{1..20}
}

@test "what remains of a directory that has been moved away is skipped" {
    pause_at_bottom
    mv t/1/2 t/1 away
    resume
    assert_success
    assert_json '[.checks[].path | select(test("^t/f"))] | length == 20'
    refute_output --partial stray
}

@test "where positions in a directory shift as entries go, none that stays is skipped" {
    local kind names
    for kind in overlay fuse; do
        enter_filesystem "$kind"
        # Only a directory that is in both layers is listed by count.
        [[ $kind != overlay ]] || mkdir "$BACKING/lower/t"
        mkdir -p t/{a,b,c}/2/3/4/5/6/7/8/9
        touch t/f{1..20}
        mapfile -t names < <(find t -mindepth 1 -maxdepth 1)
        local middle
        middle=$(printf '%s\n' "${names[@]}" | grep -v t/f | sed -n 2p)
        pause_after getdents64 -P "$middle/2/3/4/5/6/7/8/9" safewrite checkperm -R --all \
            --max-mode=7777 t
        while [[ ${names[0]} != "$middle" ]]; do
            rm -r "${names[0]}"
            names=("${names[@]:1}")
        done
        resume
        assert_success
        assert_equal "$(jq -r '.checks[].path' <<<"$output" | grep -E '^t/[^/]+$' |
            tail -n "${#names[@]}")" "$(printf '%s\n' "${names[@]}")"
    done
}

# bats test_tags=release-only
@test "a check makes no access call, changes nothing, and opens no FIFO or device" {
    mkdir t
    make_file t/f
    mkfifo t/fifo
    ln -s /dev/null null
    touch -a -d 2001-01-01 t t/f
    run traced safewrite checkperm -R --need=read,write,append,exec,create,delete,save,sqlite \
        --secure t null t/fifo absent
    assert_failure 1
    assert_json '.summary.ok > 0'
    assert_stat t %x "$(stat -c %x t/f)"
    assert_equal "$(date -d "$(stat -c %x t)" +%Y)" 2001

    # The dynamic loader, and a build that measures coverage, make calls of their own.
    sed -i '/ld\.so\.preload/d' "$SCRATCH/trace"
    if grep -q safewrite-coverage "$SCRATCH/trace"; then
        sed -i '/safewrite-coverage/d; /^mkdir("\/tmp",/d' "$SCRATCH/trace"
    fi
    refute_call '^f?access'
    refute_call 'O_(WRONLY|RDWR|CREAT|TRUNC)|^(mkdir|unlink|rename|f?ch(mod|own)|f?setxattr)'
    sed -i '/O_PATH/d' "$SCRATCH/trace"
    refute_call '^open.*(fifo|null)>$'
}

@test "an I/O error is a result, and the other paths are still checked" {
    make_file bad
    make_file good
    run inject statx:error=EIO -P bad safewrite checkperm --need=read bad good
    assert_failure 1
    assert_each '"\(.code) \(.errno)"' 'os_error EIO' 'ok null'
}
