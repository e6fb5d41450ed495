#!/usr/bin/env bats
# The record and the markers as stored data.
#
# samples/v1.ext4.gz is a disk that was mounted at /mnt when three runs of version 1 were killed on
# it, so its files have the inode numbers and birth times that the records name. Each of mixed/, new/
# and unverified/ holds the set of set.bash, as interrupt_set leaves it. v2.tar.gz holds that
# set as version 2 has left it, unverified. Neither must ever change.

load ../lib/common
load set

# recover_sample STATE MEMBER: in a fresh copy of the disk, whose set is then the current directory.
recover_sample() {
    require_root
    cd "$WORK" && mkdir -p sample && unmount_below "$WORK" || return
    local disk
    disk=$(mktemp -p "$SCRATCH")
    gzip -dc "$BATS_TEST_DIRNAME/samples/v1.ext4.gz" >"$disk"
    mount -o loop "$disk" sample
    cd "sample/$1" || return
    note_identities
    run unshare --mount sh -c 'mount --bind .. /mnt && exec "$@"' sh \
        safewrite --json --recover "/mnt/$1/$2"
    assert_warning recovered action=recovered
    assert_equal "$(find . -name '.safewrite*')" ''
    expect_litter
}

# unwrapped FILE: the bytes that a record or a marker encodes.
unwrapped() {
    cut -d ' ' -f 3 "$1" | base64 -d
}

# alter FILE COMMAND...: COMMAND changes those bytes, which it finds in $SCRATCH/bytes.
alter() {
    unwrapped "$1" >"$SCRATCH/bytes"
    "${@:2}"
    echo "# safewrite $(base64 -w 0 "$SCRATCH/bytes")" >"$1"
}

# overwrite FILE OFFSET TEXT
overwrite() {
    printf '%b' "$3" >"$SCRATCH/text"
    alter "$1" dd if="$SCRATCH/text" of="$SCRATCH/bytes" bs=1 seek="$2" conv=notrunc status=none
}

# assert_never_used REGEX MEMBER...: every way of asking stops, and changes nothing.
assert_never_used() {
    local member
    for member in "${@:2}"; do
        assert_refused "$1" --recover "$member"
    done
    assert_refused "$1" --recover=force "$2"
    assert_refused "$1" "$2"
}

# assert_flaws_refused FILE MEMBER: FILE is harmed in each way in turn, and then mended.
assert_flaws_refused() {
    local size length
    cp "$1" "$SCRATCH/sound"
    size=$(unwrapped "$1" | wc -c)
    for length in 0 20 $((size / 2)) $((size - 1)) $((size + 1)); do
        alter "$1" truncate -s "$length" "$SCRATCH/bytes"
        assert_refused "$1 is damaged, cut short or edited" --recover "$2"
        cat "$SCRATCH/sound" >"$1"
    done
    overwrite "$1" 16 '\03'
    assert_never_used "$1 was made by a newer version" "$2"
    overwrite "$1" 0 S
    assert_never_used "$1 is foreign" "$2"
    cat "$SCRATCH/sound" >"$1"
    safewrite -q --recover "$2"
    assert_all_old
}

@test "version 1 takes back a mix, from any member" {
    for member in "${MEMBERS[@]}"; do
        recover_sample mixed "$member"
        assert_all_old
    done
}

@test "version 1 keeps a set that is all new" {
    recover_sample new two/linked
    assert_all_new
}

@test "version 1 takes back a set that --verify had not approved" {
    recover_sample unverified two/made/created
    assert_all_old
}

@test "version 2 takes back a mix wherever it is unpacked, from any member" {
    for member in "${MEMBERS[@]}"; do
        rm -rf one two
        tar -x --no-same-owner -p -f "$BATS_TEST_DIRNAME/samples/v2.tar.gz"
        assert_equal "$(cat one/atomic two/link | xargs)" 'new new'
        safewrite -q --recover "$member"
        assert_equal "$(cat one/atomic two/link | xargs)" 'old old'
        assert_not_exists two/made
        assert_no_litter
    done
}

@test "the record and the markers have the documented names, and are closed to others" {
    make_set
    with_umask 0 interrupt_set mixed
    find_record
    assert_equal "$RECORD" "$PWD/one/.safewrite-record-$(printf atomic | sha256_of | head -c 16)~"
    for file in "$RECORD" "${RECORD/-record-/-pending-}" "$(name_for one/atomic set)" \
        "$(name_for two/made/created set)" \
        "two/.safewrite-undo-$(printf linked | sha256_of | head -c 16)-set~"; do
        assert_stat "$file" '%a %u' "600 $EUID"
    done
    assert_content "$(name_for one/atomic old)" old
    expect_litter
}

@test "a record that is cut short, foreign or from a later version changes nothing" {
    make_set
    interrupt_set mixed
    assert_flaws_refused "$RECORD" two/linked
}

@test "a marker that is cut short, foreign or from a later version changes nothing" {
    make_set
    interrupt_set mixed
    assert_flaws_refused "$PWD/$(name_for one/atomic set)" one/atomic
}

@test "a record that is edited to name another file changes nothing" {
    make_set
    interrupt_set unverified
    echo new >two/made/another
    overwrite "$RECORD" "$(unwrapped "$RECORD" | grep -abo created | cut -d : -f 1)" another
    assert_never_used 'record .* is damaged, cut short or edited' "${MEMBERS[@]}"
    expect_litter
}

@test "a member whose marker is damaged stops a recovery that starts from another" {
    make_set
    interrupt_set mixed
    truncate -s 30 "$(name_for one/atomic set)"
    assert_refused 'one/atomic has no marker that we may trust' --recover two/linked
    expect_litter
}

@test "--recover=discard gets past a damaged record, and keeps every member as it is" {
    make_set
    interrupt_set mixed
    truncate -s 100 "$RECORD"
    safewrite -q --recover=discard "${MEMBERS[@]}"
    assert_equal "$(cat one/atomic two/linked | xargs)" 'old new'
}

@test "a flag without its record stops every run, until it is discarded" {
    make_set
    interrupt_set mixed
    rm "$RECORD"
    assert_never_used 'its record has been removed' "${MEMBERS[@]}"
    safewrite -q --recover=discard "${MEMBERS[@]}"
}

@test "markers without a record or a flag take nothing back" {
    make_set
    interrupt_set new
    rm "$RECORD" "${RECORD/-record-/-pending-}"
    safewrite -q --recover "${MEMBERS[@]}"
    assert_all_new
}
