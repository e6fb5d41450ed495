#!/usr/bin/env bats
# Programs that read a whole directory of configuration do not read safewrite's working files.
# bats file_tags=release-only,all-only

load ../lib/common

setup_file() {
    local unpacked=$BATS_TEST_DIRNAME/../../build/packages/nginx
    PATH=$PATH:$unpacked/usr/sbin
    ! command -v nginx >/dev/null || return 0
    load ../../scripts/packages
    unpack_package nginx "$unpacked"
}

# assert_passes CHECK STRATEGY MODE OLD_TEXT NEW_TEXT: CHECK, which fails if it reads both of the
# texts, passes while a set replaces d/app.
assert_passes() {
    mkdir -p d
    echo "$4" >d/app && chmod "$3" d/app
    echo "$5" >new
    echo '# nothing' >comment
    install -m "$3" new d/other
    run sh -c "$1"
    assert_failure
    rm d/other
    safewrite --strategy="$2" --mode="$3" --verify="$1" --from=new d/app --and --from=comment d/created
}

@test "every working file is a dot file that ends in a tilde" {
    make_file f && make_file f~ && make_file g && ln g link
    safewrite --backup --validate='ls -A >"$SCRATCH/names"; : "$1"' --verify='ls -A >>"$SCRATCH/names"' \
        --filter f g created -- echo new
    run -0 grep safewrite "$SCRATCH/names"
    run -1 grep -vxE '\.safewrite-.*~|[fg]~?|link|created' "$SCRATCH/names"
}

@test "logrotate, which reads dot files whatever their ending" {
    touch app.log
    echo "include $PWD/d" >main.conf
    check='logrotate -s status -d main.conf 2>/dev/null'
    assert_passes "$check" atomic 644 "$PWD/app.log {"$'\nrotate 3\n}' "$PWD/app.log {"$'\nrotate 7\n}'
    for _ in 1 2; do
        safewrite --backup --verify="$check" --from=new d/app
    done
}

@test "nginx" {
    printf 'pid nginx.pid;\nevents {}\ninclude d/*;\n' >nginx.conf
    for strategy in atomic inplace; do
        assert_passes "nginx -q -t -p $WORK -c nginx.conf -e stderr" "$strategy" 644 \
            'worker_processes 1;' 'worker_processes 2;'
    done
}

@test "run-parts" {
    for strategy in atomic inplace; do
        rm -rf d
        assert_passes 'test "$(run-parts --list d | grep -vc created)" = 1' "$strategy" 755 old new
    done
}

@test "sudo" {
    require_root
    echo "@includedir $PWD/d" >sudoers && chmod 440 sudoers
    for strategy in atomic inplace; do
        assert_passes 'visudo -c -f sudoers >/dev/null' "$strategy" 440 'User_Alias A = one' 'User_Alias A = two'
    done
}
