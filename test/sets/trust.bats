#!/usr/bin/env bats
# A record names paths, and must not let one user steer another. Alice has a directory of her own,
# and root has one that is closed to her.

load ../lib/common
load set

setup() {
    common_setup
    require_root
    expect_litter
    make_directory alice 755 "$ALICE:$ALICE"
    make_file alice/f 644 "$ALICE:$ALICE"
    make_directory closed 700
    echo secret >closed/secret
}

forge() {
    "$BATS_TEST_DIRNAME/forge.py" --version="${VERSION:-2}" "$@"
}

# kill_in_verify TARGET...: root's write of "new" to them all.
kill_in_verify() {
    run -137 safewrite --verify='kill -KILL $PPID' --filter "$@" -- echo new
    find_record
}

# assert_spares PATH TARGET SET_UP...: however root comes to TARGET, all at PATH stays as it is.
assert_spares() {
    local way before
    echo next >"$SCRATCH/next"
    for way in {1,2}:{--recover,--recover=force,--recover=discard,--append,--no-sync}; do
        VERSION=${way%:*} "${@:3}"
        way=${way#*:}
        before=$(snapshot "$1")
        run safewrite "$way" "$2" <"$SCRATCH/next"
        assert_equal "$(snapshot "$1")" "$before"
        ((status == 0)) || assert_equal "$status" 6
        refute grep -qs secret "$2"
    done
}

# forge_for_alice MEMBER...: a record of hers, which names her own file and these.
forge_for_alice() {
    rm -rf alice/f alice/.safewrite*
    make_file alice/f 644 "$ALICE:$ALICE"
    forge "$ALICE" alice/f created:alice/f "$@"
}

@test "a record written from the documentation is believed about its owner's files" {
    forge_for_alice
    safewrite -q --recover alice/f
    assert_not_exists alice/f
    make_file alice/f 644 "$ALICE:$ALICE"
    kept=$(name_for alice/f old)
    as_alice sh -c 'echo kept >"$0"' "$kept"
    forge "$ALICE" alice/f "replaced:alice/f:${kept##*/}"
    safewrite -q --recover alice/f
    assert_content alice/f kept
    assert_no_litter
}

@test "a forged record cannot make root remove another file" {
    assert_spares closed alice/f forge_for_alice created:closed/secret
    forge_for_alice created:closed/secret
    assert_refused 'closed/secret has no marker that we may trust' --recover alice/f
}

@test "a forged record cannot make root restore another file" {
    kept=$(name_for closed/secret old)
    echo stale >"$kept"
    assert_spares closed alice/f forge_for_alice "replaced:closed/secret:${kept##*/}"
}

@test "a forged record cannot pass another file off as a backup" {
    assert_spares closed alice/f forge_for_alice --backup=closed/secret
    make_file alice/own
    forge_for_alice --backup=alice/own
    safewrite -q --recover alice/f
    assert_not_exists alice/own
}

@test "a forged record cannot borrow the markers or undo copies of root's own set" {
    make_file closed/linked && ln closed/linked closed/link
    kill_in_verify closed/secret closed/linked
    assert_spares closed alice/f forge_for_alice created:closed/secret inplace:closed/linked
}

@test "a forged marker cannot make root act on, or discard, a record of root's" {
    kill_in_verify closed/secret
    assert_spares closed alice/f forge "$ALICE" alice/f --record="$RECORD"
}

@test "a forged record cannot make root remove a directory that its owner could not" {
    forge_for_alice --made-depth=2
    safewrite -q --recover alice/f
    assert_not_exists alice/f
    assert_dir_exists alice
}

@test "a forged record cannot name a kept file outside the member's directory" {
    forge "$ALICE" alice/f replaced:alice/f:../closed/secret
    assert_refused 'is damaged' --recover=force alice/f
}

@test "a forged record cannot take the file that root has kept in a shared directory" {
    make_directory shared 1777
    echo secret >shared/roots
    kill_in_verify shared/roots
    kept=$(name_for shared/roots old)
    claim_it() {
        rm -f shared/f "$(name_for shared/f set)" "$(name_for shared/f set | tr -d '~')"
        make_file shared/f 644 "$ALICE:$ALICE"
        forge "$ALICE" shared/f "replaced:shared/f:${kept##*/}"
    }
    assert_spares "$kept" shared/f claim_it
    safewrite -q --recover shared/roots
    assert_content shared/roots secret
}

@test "a stranger's marker in a shared directory neither steers nor blocks a write" {
    make_directory shared 1777
    make_file shared/roots
    forge "$ALICE" shared/roots created:shared/roots
    run safewrite --json --append shared/roots <<<more
    assert_ok
    assert_content shared/roots old more
    forge "$ALICE" shared/absent created:shared/roots
    safewrite shared/absent --and --from=alice/f shared/other <<<new
    assert_content shared/roots old more
}

@test "a marker of somebody who only shares the directory is refused" {
    make_directory team 775 "0:$TEAM"
    make_file team/f 644 "$ALICE:$TEAM"
    forge "$BOB" team/f created:team/f
    assert_refused "marker .* is another user's: it belongs to .*$BOB" --recover=force team/f
}

@test "a record that belongs to another user than its marker is refused" {
    kill_in_verify alice/f closed/secret
    chown "$ALICE" "$RECORD"
    assert_refused "record .* is another user's: it belongs to .*$ALICE" --recover=force alice/f
}

@test "a marker that others can write is refused" {
    kill_in_verify alice/f closed/secret
    chmod 666 "$(name_for alice/f set)"
    assert_refused 'can be written by other users' --recover alice/f
}

@test "a user cannot recover root's set, and is told whose it is" {
    kill_in_verify alice/f closed/secret
    before=$(snapshot)
    run as_alice safewrite --recover alice/f
    assert_message 6 "is another user's: it belongs to root"
    refute_output --partial closed
    assert_equal "$(snapshot)" "$before"
}

@test "the record lies where no other user can remove it" {
    kill_in_verify alice/f closed/secret
    assert_equal "${RECORD%/*}" "$PWD/closed"
}

@test "root's marker, moved to another name, leads to no recovery of that file" {
    make_file alice/other
    kill_in_verify alice/f closed/secret
    as_alice mv "$(name_for alice/f set)" "$(name_for alice/other set)"
    assert_refused 'its record does not name this file' --recover=force alice/other
    assert_refused 'alice/f has no marker' --recover closed/secret
    before=$(snapshot closed)
    safewrite -q --recover=discard alice/other
    assert_equal "$(snapshot closed)" "$before"
}

@test "a member that is swapped for a link does not lead root's recovery to another file" {
    make_file root-file
    ln alice/f alice/link
    as_alice sh -c 'echo old >alice/g'
    before=$(snapshot closed)
    kill_in_verify alice/f alice/g alice/created root-file
    for name in f g created; do
        as_alice ln -sf ../closed/secret "alice/$name"
    done
    run -6 safewrite --recover root-file
    run -6 safewrite -q --recover=force root-file
    assert_content root-file old
    assert_equal "$(snapshot closed)" "$before"
}

@test "a directory that is swapped for a link does not lead root's recovery into another" {
    as_alice mkdir alice/sub
    make_file root-file
    kill_in_verify alice/sub/secret root-file
    as_alice mv alice/sub alice/moved
    as_alice ln -s ../closed alice/sub
    assert_refused 'alice/sub is another one now' --recover=force root-file
}

@test "a record that root has copied for a user cannot name a file elsewhere as its backup" {
    copy_for_alice() {
        rm -f alice/f alice/.safewrite*
        make_file alice/f 644 "$ALICE:$ALICE"
        forge 0 alice/f created:alice/f --backup=closed/secret
    }
    assert_spares closed alice/f copy_for_alice
}

@test "a file that is named as another's temporary files are is never written or recovered" {
    kill_in_verify alice/f
    kept=$(name_for alice/f old)
    as_alice touch "${kept%-old~}"
    for way in --no-sync --recover=force; do
        run safewrite --json "$way" "${kept%-old~}" <<<new
        assert_error not_regular
    done
    assert_content "$kept/.old~" old
}

@test "a file that a user plants in a shared directory does not vouch for a backup there" {
    make_directory shared 1777
    make_file shared/v 644 "$BOB:$BOB"
    touch "shared/.safewrite-$(printf f/v | sha256_of | head -c 16)-bak-earlier"{,~}
    for owner in "$ALICE" 0; do
        forge_backup() {
            rm -f alice/f alice/.safewrite*
            make_file alice/f 644 "$ALICE:$ALICE"
            forge "$owner" alice/f created:alice/f --backup=shared/v
        }
        assert_spares shared alice/f forge_backup
    done
}

@test "root's own evidence, moved to a shared directory, reaches no file there" {
    make_directory shared 1777
    for name in f created; do
        echo new >"shared/$name"
        run -137 safewrite --backup --verify='kill -KILL $PPID' "alice/$name" <<<new
        # Only root can move the private directory, so this gives her more than she could do.
        mv alice/.safewrite-* shared
        before=$(snapshot shared)
        run -6 safewrite --recover "shared/$name"
        run -6 safewrite --recover=force "shared/$name"
        assert_equal "$(snapshot shared)" "$before"
        rm -r shared/.safewrite-*
    done
}
