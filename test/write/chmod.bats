#!/usr/bin/env bats
# Every option that takes a mode, against GNU chmod: see chmod.py.

load ../lib/common

assert_agrees_with_chmod() {
    run "$BATS_TEST_DIRNAME/chmod.py" "$@"
    assert_success
    assert_output '412 agree, 0 disagree'
}

# assert_modes: each line of stdin is a file's mode, a --mode, and what that makes of it.
assert_modes() {
    local before mode after
    while read -r before mode after; do
        rm -f f && make_file f "$before"
        safewrite --mode="$mode" f <<<new
        assert_equal "$mode: $(stat -c %a f)" "$mode: $after"
    done
}

@test "--mode treats X, t and a copied class as chmod does" {
    assert_modes <<EOF
750 -X 640
755 a-X 644
4755 a=u 777
755 -tw 555
666 =rt 1444
755 a-x,a+X 644
EOF
}

@test "--mode refuses what chmod refuses, such as two classes to copy" {
    make_file f 640
    for mode in g=uo o+gx u-go o=xg u=rwgo= u+r,g=ur; do
        run -1 chmod "$mode" f
        run safewrite --json --mode="$mode" f <<<new
        assert_error usage
    done
    assert_stat f %a 640
}

@test "--mode agrees with chmod on random modes, for new and existing files" {
    assert_agrees_with_chmod
}

@test "checkperm --mode agrees with chmod on random modes" {
    assert_agrees_with_chmod --checkperm=mode
}

@test "checkperm --max-mode agrees with chmod on random modes" {
    assert_agrees_with_chmod --checkperm=max-mode
}

@test "checkperm --min-mode agrees with chmod on random modes" {
    assert_agrees_with_chmod --checkperm=min-mode
}

@test "checkperm --max-mode does not excuse a directory's setgid, which chmod would keep" {
    make_directory d 2755
    for mode in 755 u=rwx,go=rx; do
        run safewrite checkperm --max-mode="$mode" d
        assert_failure 1
        assert_fields checks.0.code=mismatch checks.0.expected=0755
    done
}
