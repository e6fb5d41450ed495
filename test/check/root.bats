#!/usr/bin/env bats
# --root: an unpacked image, judged from inside. viewpoints.py holds it against a real chroot.

load checks

setup() {
    common_setup
    make_root
}

@test "an absolute link leads to the image's file, and the fix names that file's real path" {
    mkdir image/opt
    make_file image/opt/app.conf 600
    ln -s /opt/app.conf image/etc/app.conf
    run check_image --user=app --need=read etc/app.conf
    assert_check error denied blockers.0.path=/opt/app.conf user.name=app "user.uid=$ALICE"
    assert_fix "setfacl -n -m u:$ALICE:r,m::r -- ./image/opt/app.conf"
}

@test "no path, link or glob reaches a file of the host" {
    make_file outside
    ln -s "$WORK/outside" image/absolute
    ln -s ../outside image/relative
    mkdir image/proc
    mount -t proc proc image/proc
    run check_image --type=file absolute relative ../outside /etc/../../outside "/proc/self/root$WORK/outside"
    assert_each .code missing{,,,,}
    run check_image --type=file --policy=- <<<$'../out*\n/etc/p*'
    assert_each '"\(.path) \(.code)"' '../out* missing' '/etc/passwd ok'
}

@test "names and groups come from the image, in options and in details" {
    make_file image/f 640 "0:$TEAM"
    run check_image --user=bob --need=read --owner=root:team /f
    assert_success
    run check_image --user=app --need=read /f
    assert_json '.checks[0].details == "app cannot read /f: it is -rw-r----- root:team"'
    run check_image --user=nobody /f
    assert_message 2 "unknown user 'nobody' under --root"
}

@test "the directories above the image and the options of its mount do not count" {
    chmod 700 .
    make_file image/f 777
    mkdir image/volume
    bind_mount image image ro,noexec
    mount -t tmpfs -o ro none image/volume
    run check_image --user=app --need=write,exec /f
    assert_success
    run check_image --user=app --need=write /volume
    assert_check error denied blockers.0.rule=readonly_mount blockers.0.mount_point=/volume
    run check_image --max-mode=o-w /f
    assert_check error mismatch 'repair=[]'
}

@test "an image without a user database has numbers, and one with a FIFO for it is refused" {
    rm image/etc/{passwd,group}
    run check_image --user=33 --need=read /
    assert_check ok ok user.name=null
    mkfifo image/etc/group
    run check_image /
    assert_message 2 'image/etc/group: it is not a regular file'
    run check --root=absent /
    assert_message 2 "bad --root 'absent': No such file"
}

@test "a user database whose line ends would hide somebody is refused" {
    cp image/etc/group "$SCRATCH"
    for end in '\r' ' '; do
        sed "s/\$/$end/" "$SCRATCH/group" >image/etc/group
        run check_image --deny=read --all-but= /
        assert_message 2 'image/etc/group: a list of members has a carriage return, or a space'
    done
    printf 'root:x:0:0::/:/bin/sh\rbob:x:1:1::/:/bin/sh\r' >image/etc/passwd
    run check_image /
    assert_message 2 'image/etc/passwd: its lines end in a carriage return'
}

@test "one policy can cover the host and an image" {
    make_file image/f
    run check --policy=- <<<$'f type=file root=image\nf absent'
    assert_each .code ok ok
}

@test "a directory that is moved out during the check does not take .. with it" {
    mkdir -p image/a/b away
    make_file image/a/f 600
    make_file away/f 666
    pause_after openat -P image/a safewrite checkperm --root=image --mode=600 /a/b/../f
    mv image/a/b away
    resume
    assert_check ok ok
}

# Swaps image/a/b between a directory and links to the outside, and moves it out and back.
swap_forever() {
    exec python3 -c '
import os
while True:
    for target in os.getcwd() + "/away/b", "../../away/b":
        os.rename("image/a/b", "away/moved")
        os.symlink(target, "image/a/b")
        os.unlink("image/a/b")
        os.rename("away/moved", "image/a/b")'
}

@test "links and directories that keep being swapped never lead a check outside" {
    mkdir -p image/a/b/c away/b
    for path in a a/b; do make_file "image/$path/f" 600; done
    for path in f away/f away/b/f; do make_file "$path" 666; done
    start swapper swap_forever
    for _ in {1..2000}; do printf '%s\n' /a/b/f /a/b/c/../../f /a/b/../../../f /a; done >"$SCRATCH/paths"
    raced() {
        check_image --format=jsonl -R --all --only-type=file --mode=600 --paths-from="$SCRATCH/paths" |
            jq -r '"\(.path) \(.file.mode)"' | sort -u >>"$SCRATCH/seen"
        grep -qx '/a/b/f null' "$SCRATCH/seen" && grep -qx '/a/b/f 0600' "$SCRATCH/seen"
    }
    wait_until raced
    run -1 grep 0666 "$SCRATCH/seen"
}
