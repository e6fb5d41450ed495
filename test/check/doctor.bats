#!/usr/bin/env bats
# An application's first questions: the needs mkdir and chmod, and a full disk.

load checks

# agrees NEED PATH COMMAND...: for Alice, the need is met just if the command works.
agrees() {
    local verdict=0 attempt=0
    check_alice --strict --need="$1" "$2" >/dev/null || verdict=1
    as_alice "${@:3}" 2>/dev/null || attempt=1
    assert_equal "$2: $verdict" "$2: $attempt"
}

@test "mkdir agrees with mkdir -p and a new file" {
    require_root
    make_directory home 755 "$ALICE:$ALICE"
    as_alice mkdir home/{there,closed,acl}
    chmod 500 home/closed
    setfacl -d -m u::rw home/acl
    make_file home/file 666
    ln -s nowhere home/dangling && ln -s there home/link && ln -s link/nowhere home/far
    for path in home/{there,closed,file,dangling,link,far}{,/,/a,/b/./c} home/acl/a home/a/b/c . a/b \
        "home/x/$(printf '%0256d' 0)"; do
        agrees mkdir "$path" sh -c 'mkdir -p "$0" && touch "$0/new"' "$path"
    done
}

@test "mkdir says what is in the way, and no fix opens a directory above the new one" {
    require_root
    mkdir -m 777 acl && setfacl -d -m u::rw acl
    run check_alice --need=mkdir acl/a
    assert_denied EACCES default_acl acl
    assert_fix
    make_file f && ln -s nowhere link
    run check --need=mkdir f
    assert_denied EEXIST wrong_type f
    run check --need=mkdir link/a
    assert_check error os_error errno=EEXIST
    run check --need=mkdir a/../b
    assert_check error os_error errno=EINVAL

    run check_alice --need=mkdir a/b
    assert_denied EACCES mode_other .
    assert_fix
    make_directory a 700
    run check_alice --need=mkdir a
    apply_fix
    run check_alice --need=mkdir --require-match a/b
    assert_check ok ok file=null
    run check_alice --deny=mkdir a/b
    assert_check error allowed
    run check_alice --policy=- <<<'a/*/cache need=mkdir'
    assert_check error missing
}

@test "chmod takes ownership, and no right to write is a help" {
    require_root
    make_directory shared 2777 "0:$ALICE"
    run check_alice --need=write,chmod shared
    assert_each .code ok denied
    assert_fields checks.1.errno=EPERM checks.1.blockers.0.rule=not_owner
    assert_json '.checks[1].details | contains("cannot change the mode of")'
    make_file own 0 "$ALICE:0"
    agrees chmod own chmod 0 own
    for flag in i a; do
        chattr "+$flag" own
        agrees chmod own chmod 0 own
        chattr "-$flag" own
    done
    run check_alice --deny=chmod own
    assert_check error allowed
    assert_repair 'chown root -- ./own'
    bind_mount shared shared && mount -o remount,bind,ro shared
    run check --need=chmod shared
    assert_denied EROFS readonly_mount shared
}

@test "a need that writes warns on a full disk, and no other does" {
    for kind in tmpfs ext4; do
        enter_filesystem "$kind" 16M
        make_file f && mkfifo fifo
        run check --strict --need=write,append,create,save,sqlite f
        assert_success
        fill_filesystem
        run ! dd if=/dev/zero of=f bs=8k count=1 conv=fsync,notrunc
        run check --need=write,append,create,save,sqlite,read,delete,chmod f
        assert_success
        assert_each .code no_space no_space no_space no_space no_space ok ok ok
        run check --need=mkdir a/b
        assert_check warn no_space errno=ENOSPC
        run check --need=write fifo
        assert_check ok ok
        run check --deny=write f
        assert_check error allowed
    done
}

@test "the blocks that ext4 reserves count for root alone" {
    require_root
    truncate -s 64M "$SCRATCH/image" && mkfs.ext4 -q -b 4096 -m 5 "$SCRATCH/image"
    mkdir disk && mount -o loop "$SCRATCH/image" disk && chmod 777 disk && cd disk
    as_alice bash -c "$(declare -f fill_filesystem); fill_filesystem"
    run check_alice --need=write filler
    assert_check warn no_space
    assert_json '.checks[0].details | contains("reserves for root")'
    run check --need=write filler
    assert_check ok ok
    head -c 1M /dev/zero >>filler
    fill_filesystem
    run check --need=write filler
    assert_check warn no_space
}

@test "without a free inode, only what takes a new file warns" {
    require_root
    mkdir disk && mount -t tmpfs -o nr_inodes=2 none disk && make_file disk/f
    run ! touch disk/g
    run check --need=write,append,create,save disk/f
    assert_each .code ok ok no_space no_space
    run safewrite --json disk/f < <(echo new)
    assert_error no_space
    run check --need=write disk
    assert_check warn no_space
    mount -o remount,nr_inodes=4 disk
    run check --need=mkdir disk/a/ disk/a/b
    assert_each .code ok no_space
}

@test "a file system without limits is never full" {
    enter_filesystem ramfs
    run check --need=create f
    assert_check ok ok
}
