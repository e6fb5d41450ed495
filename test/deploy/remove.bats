#!/usr/bin/env bats
# --remove
# filesystems: ext4 tmpfs

load deploy

@test "a file is removed, and the removal is synced" {
    make_file f
    run traced safewrite --json --remove f <&-
    assert_ok action=removed file=null durable=true bytes=0
    assert_calls_in_order '^unlinkat\(.*"f"' "^fsync\(.*<$WORK>"
    assert_entries
}

@test "a link is removed and not followed, whatever it leads to" {
    make_file f
    mkdir d
    for destination in f d missing /dev/null; do
        ln -s "$destination" link
        run safewrite --json --symlinks=refuse --remove link
        assert_ok action=removed
        assert_entries f d
    done
}

@test "a missing name is unchanged, unless --must-exist, and no directory is made for it" {
    for name in f d/f; do
        run safewrite --json --exit-code --parents --remove "$name"
        assert_ok action=unchanged file=null
        run safewrite --json --must-exist --remove "$name"
        assert_error target_missing
    done
    assert_entries
}

@test "a directory is refused, and a special file needs --special=replace" {
    mkdir d
    ln -s d link
    mkfifo fifo
    for name in d d/ link/ . fifo; do
        run safewrite --json --force --remove "$name"
        assert_error not_regular
    done
    safewrite --special=replace --remove fifo
    assert_entries d link
}

@test "--if-match guards a removal, and --backup keeps the content" {
    make_file f 640
    run safewrite --json --remove --if-match="$(echo other | sha256_of)" f
    assert_error target_mismatch "error.current_sha256=$(sha256_of <f)"
    run safewrite --json --remove --if-match="$(sha256_of <f)" --backup f
    assert_ok action=removed 'backup=f~'
    assert_entries f~
    assert_content f~ old
    assert_stat f~ %a 640
}

@test "--verify sees it gone, and its failure brings back the same inode and the earlier backup" {
    make_file f 640
    echo earlier >f~
    ln -s f link
    before=$(inventory .)
    run safewrite --json --backup --remove f --and --remove link --verify='ls >"$SCRATCH/seen"; false'
    assert_outcomes 4 verification_failed verification_failed
    assert_content "$SCRATCH/seen" f~
    assert_equal "$(inventory .)" "$before"
}

@test "a file that takes the name before the rollback is kept, and so is the old one" {
    make_file f
    run safewrite --json --remove f --verify='echo other >f; false'
    assert_error needs_recovery
    assert_content f other
    run -6 safewrite --recover f
    safewrite -q --recover=force f
    assert_content f old
    assert_content .f.safewrite-edited-* other
}

@test "after a kill in --verify the next run brings it back, in a copy of the tree too" {
    mkdir d
    make_file d/f
    before=$(inventory d)
    run -137 safewrite --remove d/f --verify='kill -KILL $PPID'
    assert_not_exists d/f
    cp -r d copy
    run safewrite --recover copy
    assert_output --partial 'copy/f is restored'
    assert_content copy/f old
    assert_not_exists d/f
    run safewrite --json --if-missing d/f <<<new
    assert_warning recovered action=unchanged
    assert_equal "$(inventory d)" "$before"
}

@test "a rename is a write and a removal, and needs no input for the removal" {
    make_file old-name
    run safewrite --json --remove old-name --and new-name <<<new
    assert_actions old-name=removed new-name=created
    run safewrite --json --remove new-name --and --exec newer -- echo newer
    assert_actions new-name=removed newer=created
    assert_entries newer
}

@test "one hard link goes while another is written or removed" {
    make_file a
    ln a b && ln a c && ln a d
    run safewrite --json --remove a --and b --and --remove c <<<new
    assert_actions a=removed b=replaced c=removed
    assert_entries b d
    assert_content d new
}

@test "hard links whose names differ only in case are members of their own" {
    make_file a && ln a A
    safewrite --filter --strategy=rename a A -q -- sed s/old/new/
    assert_equal "$(cat a A | xargs)" 'new new'
}

@test "a kill while one hard link is written and another is to go is recovered" {
    make_file a
    ln a b
    kill_at ftruncate -P a safewrite a --and --remove b <<<n
    safewrite -q --recover a
    assert_content a old
    assert_content b old
}

@test "a name cannot be both written and removed, nor written through a link that goes" {
    mkdir d
    make_file d/f
    ln -s d link
    for second in d/f link/f; do
        run -2 safewrite --remove d/f --and "$second" <<<new
        assert_output --partial 'are the same file'
    done
    run -2 safewrite --remove link --and link/f <<<new
    assert_output --partial "is reached through the link 'link'"
    assert_content link/f old
}

@test "it takes the right to change the directory, and not the file" {
    make_home_file 444
    make_directory closed 755
    make_file closed/f 666
    for option in --dry-run --force; do
        run as_alice safewrite --json "$option" --remove closed/f
        assert_error permission_denied
    done
    as_alice safewrite --remove f
    assert_entries closed
}

@test "a mount point is refused before anything changes" {
    require_root
    make_file f && make_file other && make_file source
    bind_mount source f
    run safewrite --json --remove other --and --remove f
    assert_outcomes 1 aborted permission_denied
    assert_entries f other source
}

@test "--dry-run, --diff and --exit-code show a removal, which patch can apply" {
    make_file f
    run -7 --separate-stderr safewrite --dry-run --diff --exit-code --remove f
    assert_line '+++ /dev/null'
    # shellcheck disable=SC2154  # bats sets it.
    assert_equal "$stderr" 'safewrite: f: dry run: it would be removed'
    assert_content f old
    patch -s -p0 <<<"$output"
    assert_entries
}

@test "what has no meaning for a removal is a usage error, and so is a second name" {
    make_file f && make_file g
    for option in --from=g --append --line --mode=600 --owner=0 --validate=true --link=g -n g; do
        run safewrite --json --remove f "$option"
        assert_error usage
    done
    assert_entries f g
}

@test "a guess at an option's name gets a hint to the right one" {
    for pair in remov=remove rm=remove unlink=remove symlink=link mirror=delete recovr=recover; do
        run -2 safewrite "--${pair%=*}" f
        assert_output --partial "did you mean '--${pair#*=}'?"
    done
    run -2 safewrite --delete f
    assert_output --partial '--remove removes one file'
}
