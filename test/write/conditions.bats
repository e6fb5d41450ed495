#!/usr/bin/env bats
# The options that make a write depend on the target or on the input.
# strategies: auto atomic inplace rename

load ../lib/common

OLD_DIGEST=$(sha256_of <<<old)
NEW_DIGEST=$(sha256_of <<<new)

setup() {
    common_setup
    make_file f
}

@test "--if-changed leaves equal content wholly alone" {
    touch -d 2001-01-01 f
    before=$(stat -c '%i %y %z' f)
    run put --if-changed --backup --verify='touch verified' --mode=644 f <<<old
    assert_ok action=unchanged bytes=4 file.mode=0644
    assert_stat f '%i %y %z' "$before"
    assert_entries f
}

@test "--if-changed sees a difference in the last byte, or in the length" {
    pattern same 300000 >f
    for tail in '' a b ''; do
        run put -C f < <(pattern same 300000 && printf %s "$tail")
        assert_ok "action=${expected:-unchanged}"
        expected=replaced
        cmp f <(pattern same 300000 && printf %s "$tail")
    done
}

@test "--if-changed creates a missing file, and applies a new mode" {
    run put -C g <<<new
    assert_ok action=created
    run put -C --mode=600 f <<<old
    assert_ok action=replaced file.mode=0600
}

@test "--if-changed applies a new owner" {
    require_root
    run put -C --owner="$ALICE" f <<<old
    assert_ok action=replaced "file.uid=$ALICE"
}

@test "--if-missing creates once, and then runs no command" {
    run put --if-missing --exec g -- sh -c 'echo >>runs; echo one'
    assert_ok action=created
    run put --if-missing --exec g -- sh -c 'echo >>runs; echo two'
    assert_ok action=unchanged
    assert_content g one
    assert_content runs ''
}

@test "--if-missing asks no permission of a file that exists" {
    require_root
    run as_alice safewrite --json --strategy="$TEST_STRATEGY" --if-missing f <<<new
    assert_ok action=unchanged
}

@test "--no-clobber only creates" {
    run put --no-clobber g <<<new
    assert_ok action=created
    run put -n f <<<new
    assert_error exists
    assert_content f old
}

@test "--must-exist never creates" {
    run put --must-exist g <<<new
    assert_error target_missing
    assert_entries f
    run put --must-exist f <<<new
    assert_ok action=replaced
}

@test "--if-match writes over the expected content, and gives the next digest" {
    run put --if-match="${OLD_DIGEST^^}" f <<<new
    assert_ok "sha256=$NEW_DIGEST"
    assert_content f new
    run put -C --if-match="$NEW_DIGEST" f <<<new
    assert_ok action=unchanged "sha256=$NEW_DIGEST"
}

@test "--if-match refuses other content, and gives its digest" {
    run put --if-match="$NEW_DIGEST" f <<<new
    assert_error target_mismatch "error.current_sha256=$OLD_DIGEST"
    assert_content f old
    run put --if-match="$OLD_DIGEST" g <<<new
    assert_error target_missing
}

@test "conditions are tested before any input has come" {
    for option in --no-clobber "--if-match=$NEW_DIGEST"; do
        start_fed writer put "$option" f
        finish writer
        assert_failure 3
    done
}

@test "conditions are tested again once the input has come" {
    start_fed writer put --if-match="$OLD_DIGEST" f
    feed new
    echo own >f
    end_input
    finish writer
    assert_error target_mismatch
    assert_content f own
}

@test "--input-sha256 checks input from a pipe, a file and a command" {
    pattern new 1000000 >input
    digest=$(sha256_of <input)
    run put --input-sha256="$digest" f < <(head -c 999999 input)
    assert_error input_mismatch
    assert_content f old
    run put --input-sha256="$digest" f <input
    assert_ok "sha256=$digest"
    run put --input-sha256="$digest" --exec f -- cat input
    assert_ok "sha256=$digest"
    cmp f input
}

@test "--max-size allows exactly the limit, from a pipe and a file" {
    for limit in 4096=4096 010=10 64K=65536 2k=2048 1MiB=1048576; do
        pattern new $((${limit#*=} + 1)) >input
        run put --max-size="${limit%=*}" f <input
        assert_error too_large
        run put --max-size="${limit%=*}" f < <(cat input)
        assert_failure 4
        head -c -1 input | put --max-size="${limit%=*}" f
        assert_stat f %s "${limit#*=}"
    done
    put --max-size=5G f <<<new
}

@test "--max-size stops reading at the limit" {
    run put --max-size=1M f </dev/zero
    assert_error too_large
    assert_content f old
}
