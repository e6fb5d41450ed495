#!/usr/bin/env bats
# The commands that are offered. differential.py runs thousands of them; these pin their form.

load checks

setup() {
    common_setup
    require_root
}

@test "one fix meets every need of the path: chmod for the owner, else an ACL entry" {
    make_directory d 700
    make_file d/f 0 "$ALICE"
    run check_alice --need=read,write d/f
    assert_fix "setfacl -n -m u:$ALICE:x,m::x -- ./d" 'chmod u+rw -- ./d/f'
    assert_json '.checks[0].fix == .checks[1].fix'
    apply_fix
    as_alice sh -c ': <>d/f'
}

@test "the new entry keeps what the user had, and a wider mask wakes nobody" {
    make_file f 644
    setfacl -m "u:$BOB:rw,g::w,m::r" f
    run check_alice --need=write f
    assert_fix "setfacl -n -m u:$ALICE:rw,u:$BOB:r,g::-,m::rw -- ./f"
}

@test "entries that a zero mask had turned off do not come into force" {
    make_file f 604
    setfacl -m "u:$BOB:w,m::-" f
    run check_alice --need=write f
    assert_fix "setfacl -n -x u:$BOB -m u:$ALICE:rw,m::rw -- ./f"
    apply_fix
    run as_bob test -r f -a ! -w f
    assert_success
}

@test "a file that the caller cannot read is fixed as if it were a script" {
    make_file f 700
    run as_alice safewrite checkperm --need=exec f
    assert_fix "setfacl -n -m u:$ALICE:rx,m::rx -- ./f"
}

assert_no_fix() {
    assert_fields checks.0.code=denied 'checks.0.fix=[]'
}

@test "no fix is offered if any need would stay unmet" {
    make_directory d 700
    make_directory shared 1777
    make_file shared/f 600
    make_file log 600
    chattr +a log
    run check_alice --need=read d/absent
    assert_no_fix
    run check_alice --need=read,delete shared/f
    assert_no_fix
    run check_alice --need=read log
    assert_no_fix
    run as_alice safewrite checkperm --need=read d/unseen
    assert_no_fix
}

@test "no fix is offered that would make a setgid bit take effect" {
    make_file f 2745
    setfacl -m "u:$ALICE:r,m::r" f
    run check_alice --need=exec f
    assert_no_fix
}

@test "no fix is offered where ACLs are not kept, or hold an id that cannot be named" {
    require_user_namespaces
    make_file f 644
    setfacl -m "u:$BOB:r" f
    run unshare --map-root-user safewrite checkperm --user=1 --need=write f
    assert_no_fix
    enter_filesystem ramfs
    make_file f 600
    run check_alice --need=read f
    assert_no_fix
}

@test "a fix for what the user could swap says so, and follows no link put in its place" {
    make_directory home 755 "$ALICE"
    make_file home/log 600
    make_file secret 600
    run check_alice --format=text --need=read home/log
    assert_output --partial 'Not only root can change this path'
    run check_alice --need=read home/log
    assert_fix "setfacl -P -n -m u:$ALICE:r,m::r -- ./home/log"
    as_alice ln -sf ../secret home/log
    apply_fix
    assert_unreadable secret as_alice
}

@test "no fix is offered whose path leads to another file" {
    mkdir covered
    make_file covered/f 600
    cd covered
    mount_filesystem tmpfs "$WORK/covered"
    make_file "$WORK/covered/f" 600
    run check_alice --need=read f
    assert_no_fix
}

@test "text warns that several fixes are not made for each other" {
    make_file f 600
    run check --format=text --need=read --policy=- <<<"f user=$ALICE"$'\n'"f user=$BOB"
    assert_output --partial 'run one and check again'
}

@test "a fix can be pasted into sh and fish, whatever the name" {
    local shell name=$'\\\';touch marker;#\\\\'
    for shell in sh fish; do
        rm -f -- "$name"
        make_file "$name" 600
        run check_alice --format=text --need=read "$name"
        HOME=$SCRATCH "$shell" -c "$(grep '^    setfacl' <<<"$output")"
        as_alice cat "$name"
        assert_entries "$name"
    done
}
