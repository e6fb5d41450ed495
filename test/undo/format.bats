#!/usr/bin/env bats
# The undo copy as stored data. The files in samples/ were written by the first release of each version, for
# `pattern old 3000` overwritten with, and extended by, `pattern new 5000`. They must never change.

load ../lib/common
load samples

adopt_with_mix() {
    adopt v1-overwrite
    dd if="$NEW" of=f bs=512 count=3 conv=notrunc status=none
}

# assert_never_replayed REGEX: every way of asking stops with this message, and changes nothing.
assert_never_replayed() {
    local before
    before=$(cat f "$COPY" | sha256_of)
    run safewrite --recover f
    assert_message 6 "$1"
    run safewrite --recover=force f
    assert_message 6 "$1"
    run safewrite --append f <<<more
    assert_message 6 "$1"
    assert_equal "$(cat f "$COPY" | sha256_of)" "$before"
    run safewrite --json --recover=discard f
    assert_warning recovered
}

flip_byte() {
    local byte
    byte=$(od -An -tu1 -j "$2" -N 1 "$1")
    printf '%b' "\\0$(printf %o $((byte ^ 1)))" | dd of="$1" bs=1 seek="$2" conv=notrunc status=none
}

@test "version 1 restores an interrupted overwrite" {
    adopt_with_mix
    run safewrite --json --recover f
    assert_warning recovered action=recovered
    cmp f "$OLD"
}

@test "version 1 knows the new content by its digests" {
    adopt v1-overwrite
    cat "$NEW" >f
    run safewrite --json --recover f
    assert_warning recovered
    cmp f "$NEW"
}

@test "version 1 explains a file whose data grew on disk but whose length did not" {
    adopt v1-overwrite
    head -c 3000 "$NEW" >f
    run safewrite --json --recover f
    assert_warning recovered
    cmp f "$OLD"
}

@test "version 1 takes back half an append, and leaves a whole one" {
    adopt v1-append
    head -c 1234 "$NEW" >>f
    run safewrite --json --recover f
    assert_warning recovered
    cmp f "$OLD"

    adopt v1-append
    cat "$NEW" - >>f <<<"someone else's line"
    run safewrite --json --recover f
    assert_warning recovered
    cmp f <(cat "$OLD" "$NEW" - <<<"someone else's line")
}

@test "an append is not forced back into a file that has since been cut" {
    adopt v1-append
    truncate -s 10 f
    run safewrite --json --recover=force f
    assert_warning undo_dropped
    cmp f <(head -c 10 "$OLD")
}

@test "version 3 restores an interrupted overwrite, and takes back half an append" {
    for sample in v3-overwrite v3-append; do
        make_versions 3000 5000
        COPY=.safewrite-undo-$(printf f | sha256_of | head -c 16)~
        install -m 600 "$UNDO_SAMPLES/$sample" "$COPY"
        if [[ $sample == v3-append ]]; then
            head -c 1234 "$NEW" >>f
        else
            dd if="$NEW" of=f bs=512 count=3 conv=notrunc status=none
        fi
        safewrite -q --recover f
        cmp f "$OLD"
    done
}

@test "a copy is written as version 3" {
    interrupt_write
    cmp -n 24 .safewrite-undo-* "$UNDO_SAMPLES/v3-overwrite"
    safewrite --quiet --recover f
}

@test "a damaged copy is never replayed" {
    local offset
    for offset in 20 24 48 56 64 88 104 112 120 199 300 4096 7095; do
        adopt_with_mix
        flip_byte "$COPY" "$offset"
        assert_never_replayed 'is damaged'
    done
    adopt_with_mix
    echo >>"$COPY"
    assert_never_replayed 'is damaged'
}

@test "a copy whose checksums are right and whose fields are not is never replayed" {
    local field
    for field in "${VERSION[*]} 0" "${KIND[*]} 3" "${OLD_SIZE[*]} -1" "${OLD_MODE[*]} 0100644"; do
        adopt_with_mix
        # shellcheck disable=SC2086  # Three words.
        set-undo-field "$COPY" $field
        assert_never_replayed 'is damaged'
    done
}

@test "a cut-short copy is never replayed" {
    local size
    for size in 0 7 16 119 120 4096 7095; do
        adopt_with_mix
        truncate -s "$size" "$COPY"
        assert_never_replayed 'is cut short'
    done
}

@test "a copy of a newer version is never replayed" {
    adopt_with_mix
    set-undo-field "$COPY" "${VERSION[@]}" 4
    assert_never_replayed 'newer version'
}

@test "a file that is no undo copy is never replayed" {
    adopt_with_mix
    pattern other 9000 >"$COPY"
    assert_never_replayed 'is foreign'
}

@test "version 1 with another birth time is replayed if it explains the file, and else is an orphan" {
    adopt_with_mix
    set-undo-field "$COPY" "${BORN[@]}" 1 "${GENERATION[@]}" 1
    cp -p "$COPY" "$SCRATCH/copy"
    safewrite -q --recover f
    cmp f "$OLD"
    cp -p "$SCRATCH/copy" "$COPY"
    echo unrelated >f
    run safewrite --json --append f <<<more
    assert_ok
    run safewrite --recover .
    assert_message 6 "$COPY: this is left from an interrupted write"
    safewrite -q --recover=discard .
}

@test "a copy that others could have written is never replayed" {
    adopt_with_mix
    chmod 666 "$COPY"
    assert_never_replayed 'undo copy'
}

@test "whole new content supersedes a copy that cannot be replayed, but only once it is written" {
    adopt_with_mix
    truncate -s 200 "$COPY"
    run safewrite --json --strategy=inplace --verify=false f <<<new
    assert_error verification_failed
    assert_file_exists "$COPY"
    run safewrite --json --strategy=inplace f <<<new
    assert_warning undo_dropped
    assert_content f new
}

@test "the file's owner gets no owner or setgid bit out of root by forging a copy" {
    require_root
    adopt_with_mix
    chown "$ALICE:$TEAM" f "$COPY"
    set-undo-field "$COPY" "${OLD_MODE[@]}" 02755 "${OLD_UID[@]}" 0 "${OLD_GID[@]}" 0 \
        80 4 "$ALICE" 84 4 "$TEAM"
    run safewrite --json --recover f
    assert_success
    assert_fields warnings.0.code=identity_changed
    cmp f "$OLD"
    assert_stat f '%a %u:%g' "644 $ALICE:$TEAM"
}

@test "the file's owner cannot keep a setgid bit on content of her choice by forging a copy" {
    require_root
    adopt_with_mix
    chown "$ALICE:$TEAM" f "$COPY"
    chmod 2755 f
    safewrite --quiet --recover f
    assert_stat f %a 755
}

@test "the file's owner gains nothing by renaming a file of root's to the copy's name" {
    require_root
    adopt_with_mix
    chown "$ALICE:$ALICE" . f
    set-undo-field "$COPY" "${OLD_MODE[@]}" 04755 80 4 "$ALICE" 84 4 "$ALICE"
    safewrite --quiet --recover f
    assert_stat f '%a %u' "644 $ALICE"
}
