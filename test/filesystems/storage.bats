#!/usr/bin/env bats
# File systems that store or show less than they seem to: encrypted, in memory, volatile and remote.

load ../lib/common

# Mounts an ext4 at m, with an encrypted directory m/e, and moves the file m/f out of that.
make_stray_encrypted_file() {
    require_root
    truncate -s 16M image && mkfs.ext4 -q -O encrypt image && mount --mkdir -o loop image m
    mkdir m/e
    python3 - <<'END'
import fcntl, os, struct
ADD_KEY, SET_POLICY = 0xC0506617, 0x800C6613
key = bytearray(struct.pack("II32sII32x", 2, 0, b"", 64, 0) + os.urandom(64))
fcntl.ioctl(os.open("m", os.O_RDONLY), ADD_KEY, key)
policy = struct.pack("BBBB4x16s", 2, 1, 4, 0, bytes(key[8:24]))
fcntl.ioctl(os.open("m/e", os.O_RDONLY), SET_POLICY, policy)
END
    echo SECRET-1 | tee m/e/g >m/e/f && mv m/e/f m/f
}

# assert_only_control_on IMAGE: the control shows that plain text would have been found.
assert_only_control_on() {
    assert_equal "$(grep -aoE 'CONTROL|SECRET' "$1" | sort -u)" CONTROL
}

@test "an encrypted file stays encrypted, and no copy of it reaches a disk in clear" {
    make_stray_encrypted_file
    export SAFEWRITE_STATE_DIR=$WORK/m/state TMPDIR=$WORK/m
    run put --strategy=atomic m/f <<<SECRET-2
    assert_error atomic_impossible
    run put --backup m/f <<<SECRET-2
    assert_error backup_failed
    run put --validate='grep -q SECRET "$1" && sync' m/f <<<SECRET-2
    assert_warning not_recoverable strategy=inplace reason=flags
    run put m/e/g <<<SECRET-2
    assert_ok strategy=atomic
    assert_content m/f SECRET-2
    echo CONTROL >m/control && umount m
    assert_only_control_on image
}

@test "the undo copy of a file in memory stays in memory, and still serves a recovery" {
    require_root
    make_image ext4 image 16M && mount -o loop image "$SAFEWRITE_STATE_DIR"
    echo SECRET-1 SECRET-1 >"$SCRATCH/secret" && touch f
    bind_mount "$SCRATCH/secret" f
    kill_at ftruncate -P f safewrite f <<<SECRET-2
    safewrite -q --recover f
    assert_content f 'SECRET-1 SECRET-1'
    run put f <<<SECRET-3
    assert_ok strategy=inplace reason=mountpoint
    echo CONTROL >"$SAFEWRITE_STATE_DIR/control" && umount "$SAFEWRITE_STATE_DIR"
    assert_only_control_on image
}

@test "a write on a volatile overlay succeeds, and is not called durable" {
    require_root
    mkdir lower upper work m
    mount -t overlay overlay m -o volatile,lowerdir=lower,upperdir=upper,workdir=work
    for option in --strategy={auto,inplace} --if-changed; do
        run put "$option" m/f <<<new
        assert_ok durable=false
    done
}

@test "a size that FUSE has cached cuts neither a backup nor a rollback short" {
    enter_filesystem bindfs
    for name in backed_up rolled_back compared; do
        echo one >"$name" && stat "$name" >/dev/null && echo two >>"$BACKING/$name"
    done
    safewrite --backup backed_up <<<new
    run -4 safewrite --strategy=inplace --verify=false rolled_back <<<new
    safewrite -C compared <<<one
    assert_content "$BACKING/backed_up~" one two
    assert_content "$BACKING/rolled_back" one two
    assert_content "$BACKING/compared" one
}

# bats test_tags=all-only
@test "on sshfs, which shows no ACL and one link, a file is written in place and copied privately" {
    enter_filesystem sshfs
    make_file "$BACKING/f" 600 "0:$TEAM" && setfacl -m "u:$ALICE:rw" "$BACKING/f"
    ln "$BACKING/f" "$BACKING/link"
    run put --strategy=atomic f <<<new
    assert_error atomic_impossible
    run put --backup --validate='test "$(stat -c %a "${1%/*}")" = 700' f <<<new
    assert_ok strategy=inplace reason=file_system
    assert_content "$BACKING/link" new
    for name in f f~; do
        assert_unreadable "$BACKING/$name" as_bob_in_team
    done
    run safewrite checkperm --need=save f
    assert_output --partial '"strategy":"inplace","reason":"file_system"'
}

@test "a FUSE file system that counts one link for every file is written in place" {
    require_root
    mkdir back m && make_file back/f && ln back/f back/link
    bindfs --hide-hard-links back m 3>&- 4>&-
    run put m/f <<<new
    assert_ok strategy=inplace reason=file_system
    assert_content back/link new
}

# The first four bytes of what fstatfs returns are the type, lowest first.
@test "vboxsf, gVisor's 9p and Lustre are treated as FUSE is" {
    for type in 56426f78 97190201 d00bd00b; do
        make_file f
        as_remote=(-e "inject=fstatfs:poke_exit=@arg2=$type")
        run traced "${as_remote[@]}" safewrite --json --filter f -- sed s/old/new/
        assert_warning local_lock
        run -137 traced -e inject=ftruncate:signal=KILL "${as_remote[@]}" safewrite --strategy=inplace f <<<x
        assert_exists "$UNDO_OF_F"
        traced "${as_remote[@]}" safewrite -q --recover f
        assert_content f new
    done
}
