#!/usr/bin/env bats
# --recursive and its filters.
# filesystems: ext4 tmpfs xfs btrfs overlay

load checks

make_tree() {
    mkdir -p t/{src/lib,.git,docs}
    touch t/{a.sh,src/b.sh,src/c.c,src/lib/d.c,.git/e.sh}
    ln -s src t/link
}

list() {
    check -R --all --max-mode=7777 "$@"
}

@test "only what is not ok is listed, links are skipped, and the summary counts all" {
    make_tree
    chmod o+w t/src/c.c t/docs
    run check -R --max-mode=o-w t
    assert_failure 1
    assert_paths t/src/c.c t/docs
    assert_fields summary.ok=8 summary.error=2
    run list t/
    assert_paths t/ t/{src{,/b.sh,/c.c,/lib,/lib/d.c},.git{,/e.sh},docs,a.sh}
}

@test "a named link is followed, and a named file or missing path is just checked" {
    make_tree
    run list t/link t/a.sh absent
    assert_paths t/link{,/b.sh,/c.c,/lib,/lib/d.c} t/a.sh absent
}

@test "a glob matches the name, or the relative path if it has a slash; only --exclude prunes" {
    make_tree
    run list --include='*.sh' --exclude=.git t
    assert_paths t/{a.sh,src/b.sh}
    run list --include='src/*' --include=docs t
    assert_paths t/src/{b.sh,c.c,lib} t/docs
    run list --exclude={./.git,src/lib/,'*.sh',t} t
    assert_paths t t/{docs,src,src/c.c}
    run list --only-type=directory t
    assert_paths t t/{src,src/lib,.git,docs}
    run list --only-type=file,fifo --include='*.c' t
    assert_paths t/src/{c.c,lib/d.c}
}

@test "--one-file-system checks a mount point but does not enter it" {
    require_root
    mkdir -p t/m
    mount -t tmpfs -o noexec none t/m
    make_file t/m/f 755
    run list --one-file-system t
    assert_paths t t/m
    run check -R --need=exec t
    assert_denied EACCES noexec_mount t/m/f
}

@test "each entry gets the answer that it gets when named" {
    require_root
    make_tree
    chmod 700 t/src
    chmod 1777 t/.git
    chown "$ALICE" t/.git/e.sh t/docs
    setfacl -m "u:$ALICE:rw" t/a.sh
    local ask=(check_alice --format=jsonl --secure '--need=read,write,delete,save,sqlite')
    run "${ask[@]}" -R --all t
    assert_equal "$(jq -s length <<<"$output")" $((10 * 6))
    # In a tree, a fix also keeps what those before it gave.
    assert_equal "$(jq -c '.fix |= length' <<<"$output" | sort)" \
        "$(find t ! -type l | "${ask[@]}" --paths-from=- | jq -c '.fix |= length' | sort)"
}

@test "a directory that cannot be listed is an error, and the rest is checked" {
    require_root
    make_tree
    chmod 711 t/src
    chmod 744 t/.git
    run as_alice safewrite checkperm -R --max-mode=o-w t
    assert_failure 1
    assert_paths t/src t/.git
    assert_each '"\(.name) \(.code) \(.errno) \(.blockers[0].rule)"' \
        'recursive denied EACCES mode_other'{,}
    assert_fields summary.ok=5
}

@test "an I/O error in a listing or on an entry is an error too" {
    make_tree
    run inject getdents64:error=EIO -P t/src safewrite checkperm -R --max-mode=o-w t
    assert_check error os_error name=recursive path=t/src errno=EIO
    run inject statx:error=EIO -P c.c safewrite checkperm -R --max-mode=o-w t
    assert_check error os_error name=recursive path=t/src/c.c errno=EIO
}

@test "a large tree gives what find does, on one processor or several" {
    mkdir -p t/{1..30}
    touch t/{1..30}/{1..100}
    chmod o+w t/*/*7
    local expected first
    expected=$(find t -perm /o+w | sort)
    first=$(awk '/^Cpus_allowed_list/ { print $2 + 0 }' /proc/self/status)
    for prefix in env "taskset -c $first"; do
        # shellcheck disable=SC2086  # The prefix is several words.
        run $prefix safewrite checkperm -R --max-mode=o-w t
        assert_paths "$expected"
        assert_fields summary.ok=2731 summary.error=300
    done
}

@test "a tree far deeper than PATH_MAX, and wide, is checked whole with few descriptors" {
    python3 - <<'PYTHON'
import os
for level in range(1000):
    for number in range(2000 if level == 3 else 2):
        os.mknod(f"file-{number}")
    os.mkdir("directory")
    os.chdir("directory")
os.mknod("last")
os.chmod("last", 0o606)
PYTHON
    run bash -c 'ulimit -n 24 && exec 3>&- 4>&- && safewrite checkperm -R --max-mode=o-w \
        --need=read directory'
    assert_check error mismatch
    assert_fields "summary.ok=$((2 * (1000 + 998 * 2 + 2000 + 1) - 1))"
    assert_json '.checks[0].path == "directory/" * 1000 + "last"'
}

@test "each file of an interrupted set is an error in a tree, and its neighbours are not" {
    mkdir t
    for name in a b c; do make_file "t/$name"; done
    start writer safewrite --verify="$GATE" --filter t/a t/b -- sed s/old/new/
    await_gate
    run check -R --max-mode=o-w t
    assert_success
    kill -KILL -- "-$(pid_of writer)"
    finish writer
    run check -R --max-mode=o-w t
    assert_failure 1
    assert_paths t/a t/b
    assert_each .code needs_recovery{,}
    safewrite --quiet --recover t/a
    check -R --max-mode=o-w t
}
