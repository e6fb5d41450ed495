#!/usr/bin/env bats
# --symlinks: which links are followed, and that they stay links.
# filesystems: ext4 tmpfs

load ../lib/common

# link_as OWNER TEXT NAME
link_as() {
    require_root
    ln -s "$2" "$3"
    chown -h "$1:$1" "$3"
}

@test "a chain of relative links stays, and its end is written" {
    mkdir -p a/b
    make_file a/real 640
    ln -s a/b/hop f && ln -s ../real a/b/hop
    run safewrite --json f <<<new
    assert_ok action=replaced strategy=atomic path=f
    assert_json '.resolved | endswith("a/real")'
    assert_content a/real new
    assert_stat a/real %a 640
    assert_equal "$(readlink f a/b/hop)" $'a/b/hop\n../real'
}

@test "a dangling link stays, and its end is created" {
    ln -s "$WORK/real" f
    run safewrite --json f <<<new
    assert_ok action=created
    assert_content real new
    assert_link_exists f
}

@test "dot-dot after a link leaves the directory that the link led to" {
    mkdir -p a/b
    ln -s a/b link
    safewrite link/../f <<<new
    assert_content a/f new
}

@test "a link to another file system is written through, atomically" {
    make_file "$SCRATCH/real"
    ln -s "$SCRATCH/real" f
    run safewrite --json f <<<new
    assert_ok strategy=atomic
    assert_content "$SCRATCH/real" new
}

@test "a loop is reported" {
    ln -s g f && ln -s f g
    run safewrite --json f <<<new
    assert_failure 1
    assert_fields error.errno=ELOOP
    run safewrite f/x <<<new
    assert_message 1 'links'
    assert_entries f g
}

@test "forty links are followed, as by the kernel, and no more" {
    make_file 0
    for i in {1..41}; do ln -s $((i - 1)) "$i"; done
    safewrite 40 <<<new
    run safewrite --json 41 <<<newer
    assert_fields error.errno=ELOOP
    assert_content 0 new
}

@test "another's link in a sticky directory is refused, even to their own file" {
    make_directory shared 1777
    link_as "$BOB" ../roots shared/to-roots
    link_as "$BOB" ../bobs shared/to-bobs
    link_as "$BOB" .. shared/up
    make_file roots && make_file bobs 644 "$BOB:$BOB"
    for path in to-roots to-bobs up/bobs; do
        run safewrite --json "shared/$path" <<<new
        assert_error symlink_refused
    done
    assert_content roots old
    assert_content bobs old
}

@test "in a sticky directory one's own link and its owner's are followed" {
    make_home_file
    make_directory shared 1777
    link_as "$ALICE" ../f shared/mine
    link_as 0 ../f shared/owners
    for link in mine owners; do
        as_alice safewrite "shared/$link" <<<"$link"
        assert_content f "$link"
    done
}

@test "another's link to what they could not write or create is refused" {
    mkdir home private
    link_as "$BOB" ../private/f home/existing
    link_as "$BOB" ../private/missing home/dangling
    link_as "$BOB" ../private home/directory
    make_file private/f
    for path in existing dangling directory/f directory/missing directory/a/b; do
        run safewrite --json --parents "home/$path" <<<new
        assert_error symlink_refused
    done
    assert_content private/f old
    assert_equal "$(ls -A private)" f
}

@test "another's link to what they own, could write or could create is followed" {
    require_root
    make_directory home 755 "$BOB:$BOB"
    make_file owned 444 "$BOB:$BOB"
    make_file writable 666
    make_file granted 600 && setfacl -m "u:$BOB:rw" granted
    for end in owned writable granted home/creatable; do
        link_as "$BOB" "$WORK/$end" link
        safewrite link <<<new
        assert_content "$end" new
        rm link
    done
}

@test "another's link to a writable file that they could not reach is refused" {
    make_directory private 700
    make_file private/f 666
    link_as "$BOB" private/f link
    run safewrite --json link <<<new
    assert_error symlink_refused
}

@test "every link on the way is judged, not only the last" {
    make_file real
    ln -s real roots
    link_as "$BOB" roots bobs
    ln -s bobs f
    run safewrite --json f <<<new
    assert_error symlink_refused
}

@test "an unmapped owner's link is trusted only where others cannot write" {
    require_user_namespaces
    mkdir closed && make_directory open 777
    make_file f
    link_as "$BOB" ../f closed/link
    link_as "$BOB" ../f open/link
    run unshare -r safewrite --json open/link <<<new
    assert_error symlink_refused
    unshare -r safewrite closed/link <<<new
    assert_content f new
}

@test "--symlinks=follow follows what safe refuses" {
    make_file f
    link_as "$BOB" f link
    safewrite --symlinks=follow link <<<new
    assert_content f new
}

@test "--symlinks=refuse concerns the last component only" {
    mkdir d && make_file d/f
    ln -s d directory && ln -s d/f link && ln -s nowhere dangling
    for path in link dangling; do
        run safewrite --json --symlinks=refuse "$path" <<<new
        assert_error symlink_refused
    done
    assert_content d/f old
    safewrite --symlinks=refuse directory/f <<<new
    assert_content d/f new
}

@test "--symlinks=refuse and replace are as careful as safe about the other components" {
    mkdir d
    link_as "$BOB" d directory
    for policy in refuse replace; do
        run safewrite --json --symlinks="$policy" directory/f <<<new
        assert_error symlink_refused
    done
}

@test "--symlinks=replace puts a new file in the link's place" {
    make_file real 600
    ln -s real link && ln -s nowhere dangling && ln -s loop loop
    for path in link dangling loop; do
        safewrite --symlinks=replace "$path" <<<new
        assert_stat "$path" '%F %a' 'regular file 644'
        assert_content "$path" new
    done
    assert_content real old
}

@test "a replaced link comes back when verification fails" {
    ln -s real f
    run safewrite --json --symlinks=replace --verify=false f <<<new
    assert_error verification_failed
    assert_equal "$(readlink f)" real
}

@test "a path through /proc/PID/root leads into that process's mounts" {
    require_root
    mkdir inner
    start container unshare -m sh -c "mount -t tmpfs none inner && cd inner && $GATE"
    await_gate
    safewrite "/proc/$(pid_of container)/root$WORK/inner/f" <<<one
    safewrite "/proc/$(pid_of container)/cwd/g" <<<two
    assert_content "/proc/$(pid_of container)/cwd/f" one
    assert_content "/proc/$(pid_of container)/cwd/g" two
    assert_equal "$(ls -A inner)" ''
}

@test "a path through a directory's descriptor follows the directory" {
    mkdir before
    exec 5<before
    mv before after
    safewrite /proc/self/fd/5/f <<<new
    assert_content after/f new
}

@test "another process's descriptor of a deleted file is not taken for its text" {
    make_file f
    exec 5<f
    rm f
    run safewrite "/proc/$BASHPID/fd/5" <<<new
    assert_entries
    assert_equal "$(cat <&5)" "$( ((status)) && echo old || echo new)"
}
