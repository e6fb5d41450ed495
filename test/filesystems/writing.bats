#!/usr/bin/env bats
# The main job, by one writer at a time, on every kind of file system.
# mounts: ext4 overlay overlay-rootless bindfs fuse-writeback sshfs 9p nfs3 nfs4 cifs cifs-nobrl vfat

load ../lib/common
load mounted

has_size() {
    [[ $(stat -c %s "$1") == "$2" ]]
}

# Another program writes $OLD to f, and keeps it open until close_unflushed.
leave_unflushed() {
    OLD=$SCRATCH/old
    pattern old 300000 >"$OLD"
    : >f
    start_fed editor sh -c 'exec cat >f'
    cat "$OLD" >&7
    wait_until has_size f 300000
}

close_unflushed() {
    end_input
    finish editor
}

@test "a missing file is created, with its directories, and is not clobbered afterwards" {
    pattern new 300000 >"$SCRATCH/new"
    run safewrite --json --parents --no-clobber a/b/f < <(cat "$SCRATCH/new")
    assert_reports 0 status=ok action=created durable=true
    run safewrite --json --no-clobber a/b/f <<<other
    assert_reports 3 code=exists
    assert_stored a/b/f "$SCRATCH/new"
}

@test "a file is replaced by a rename, except on CIFS and sshfs, where it is written in place" {
    make_file f
    run safewrite --json f <<<new
    if is_cifs || [[ $TEST_MOUNT == sshfs ]]; then
        assert_reports 0 status=ok strategy=inplace reason=file_system durable=true
    else
        assert_reports 0 status=ok strategy=atomic durable=true
    fi
    assert_content "$SERVED/f" new
    run safewrite --json --if-changed f <<<new
    assert_reports 0 action=unchanged
}

@test "each strategy stores longer content from a pipe and shorter content from a file" {
    make_versions 20000 300000
    for strategy in inplace "$ATOMIC" rename; do
        run safewrite --json --strategy="$strategy" f < <(cat "$NEW")
        assert_reports 0 action=replaced durable=true
        [[ $strategy == rename ]] || assert_reports 0 "strategy=$strategy"
        assert_stored f "$NEW"
        safewrite --strategy="$strategy" f <"$OLD"
        assert_stored f "$OLD"
    done
    remount
    cmp f "$OLD"
}

@test "content with holes arrives whole, in the file, its backup and its undo copy" {
    make_versions 5000 7000
    truncate -s 400000 "$OLD" "$NEW"
    echo old end >>"$OLD" && echo new end >>"$NEW"
    cp --sparse=always "$OLD" f
    run safewrite --json --strategy=inplace --verify=false f <"$NEW"
    assert_reports 4 code=verification_failed
    assert_stored f "$OLD"
    safewrite --strategy=inplace --backup f <"$NEW"
    assert_stored f "$NEW"
    assert_stored f~ "$OLD"
}

@test "old content that is still in the client's cache is rolled back whole" {
    leave_unflushed
    run safewrite --json --strategy=inplace --verify=false f <<<new
    assert_reports 4 code=verification_failed
    close_unflushed
    assert_stored f "$OLD"
}

@test "old content that is still in the client's cache is backed up whole" {
    leave_unflushed
    safewrite --strategy=inplace --backup f <<<new
    close_unflushed
    assert_stored f~ "$OLD"
}

@test "--append creates a file and adds to it, in place and by a rename" {
    pattern more 300000 >"$SCRATCH/more"
    safewrite -q --append f <<<first
    run safewrite --json --append f < <(cat "$SCRATCH/more")
    assert_reports 0 action=appended strategy=inplace durable=true
    safewrite -q --append --strategy="$ATOMIC" f <<<last
    { echo first && cat "$SCRATCH/more" && echo last; } >"$SCRATCH/all"
    assert_stored f "$SCRATCH/all"
}

@test "--filter edits the file, and leaves it alone when the command fails" {
    make_file f
    safewrite -q --filter f -- sed s/old/new/
    run safewrite --json --filter f -- sh -c 'echo half; exit 1'
    assert_reports 4 code=command_failed
    assert_content "$SERVED/f" new
}

@test "--backup keeps the old content, and replaces an earlier backup" {
    make_versions 300000 200000
    safewrite --backup f <"$NEW"
    assert_stored f~ "$OLD"
    safewrite -q --backup --strategy="$ATOMIC" f <"$OLD"
    assert_stored f~ "$NEW"
    assert_stored f "$OLD"
}

@test "--validate reads the new content, and decides before the file is touched" {
    make_file f
    run safewrite --json --validate='grep -q good "$1"' f <<<bad
    assert_reports 4 code=validation_failed
    assert_content f old
    safewrite --validate='grep -q good "$1" && grep -q old f' f <<<good
    assert_content "$SERVED/f" good
}

@test "--verify reads the written file, and its failure brings the old one back" {
    make_versions 200000 300000
    for option in --strategy={"$ATOMIC",inplace} --append; do
        run safewrite --json "$option" --verify='grep -q new f && exit 7' f <"$NEW"
        assert_reports 4 code=verification_failed exit_status=7
        assert_stored f "$OLD"
    done
    run safewrite --json --verify=false missing <<<new
    assert_reports 4 code=verification_failed
    assert_not_exists "$SERVED/missing"
    safewrite --verify='grep -q new f' f <"$NEW"
    assert_stored f "$NEW"
}

@test "a file that another program has open is still written" {
    make_file f
    {
        safewrite f <<<new
        assert_content f new
    } 5<"$WORK/f"
}

# CIFS refuses such a rename, and its client then deletes the target.
@test "a rename over a file that another program has open succeeds, or says where the content is" {
    make_file f
    run safewrite --strategy="$ATOMIC" f <<<new 5<"$WORK/f"
    remount
    if ((status == 0)); then
        assert_content f new
    else
        is_cifs
        assert_output --regexp 'may have removed it.*the new content is .*-rescued'
        assert_content .safewrite-*-rescued~ new
        safewrite -q --recover=force f
        assert_content f old
        rm .safewrite*-rescued~
    fi
}

@test "a recovery while that program still has the file open does not lose the old content" {
    make_file f
    {
        run safewrite --strategy="$ATOMIC" f <<<new
        expected=new
        ((status == 0)) || expected=old
        run safewrite --recover=force f
    } 5<"$WORK/f"
    remount
    safewrite -q --recover=force f
    assert_content f "$expected"
    rm -f .safewrite*-rescued~
}

@test "a rename that fails leaves the old file, or on CIFS keeps both contents, whatever the error" {
    make_file f
    run inject renameat:error=ENOENT safewrite --strategy="$ATOMIC" f <<<new
    assert_content f old
    if is_cifs; then
        assert_failure 6
        assert_content .safewrite-*-rescued~ new
        safewrite -q --recover=force f
        assert_content f old
        rm .safewrite*-rescued~
    else
        assert_failure 3
    fi
}

# A client that has the target open moves it aside first, and so makes two renames of one.
@test "the server never sees the name missing while the file is replaced" {
    make_file f
    start watcher inotifywait --monitor --event=moved_from,delete --format=%f "$SERVED"
    wait_until grep -q established "$SCRATCH/watcher.output"
    safewrite f <<<one
    safewrite -q --filter f -- sed s/one/two/
    # Without hard links the two files are exchanged, which is one step but is reported as two.
    [[ $TEST_MOUNT == vfat ]] || safewrite --backup --verify=true f <<<three
    : >"$SERVED/end" && rm "$SERVED/end"
    wait_until grep -qx end "$SCRATCH/watcher.output"
    run cat "$SCRATCH/watcher.output"
    refute_line f
}
