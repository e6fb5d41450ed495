#!/usr/bin/env bats
# `repair` and --format=sh. mending.py runs hundreds of scripts; these pin their form.

load checks

setup() {
    common_setup
    require_root
}

@test "a mode is repaired by the bits that are wrong, and a type is not repaired" {
    make_file f 4666
    run check --mode=750 --type=directory f
    assert_repair 'chmod u-s,g-w,o-rw,u+x,g+x -- ./f'
    assert_fields 'checks.1.repair=[]' 'checks.0.fix=[]'
}

@test "a denial is repaired where the right is given" {
    make_file f 664 "0:$TEAM"
    run check_alice --deny=read f
    assert_repair 'chmod o-r -- ./f'
    setfacl -m "u:$ALICE:rw" f
    run check_alice --deny=write f
    assert_repair "setfacl -n -m u:$ALICE:r,m::rw -- ./f"
    make_file own 600 "$ALICE"
    run check_alice --deny=read own
    assert_repair 'chown 0 -- ./own'
    run check --user=0 --deny=read f
    assert_check error allowed 'repair=[]'
}

@test "a change of owner takes the setuid bit away first, unless a rule asserts it" {
    make_file f 4755 "$ALICE"
    run check --owner=0 f
    assert_repair 'chmod u-s -- ./f' 'chown 0 -- ./f'
    check --format=sh --owner=0 --mode=4755 f | sh
    assert_stat f '%u %a' '0 4755'
}

@test "--secure is repaired at each weak point" {
    make_directory d 775 "$BOB"
    make_file d/f 646
    run check --secure d/f
    assert_repair 'chmod g-w -- ./d' 'chown 0 -- ./d' 'chmod o-w -- ./d/f'
}

@test "no fix is offered that would break the same rule's mode" {
    make_directory t 700
    make_file t/f 600 "$ALICE"
    run check_alice --need=read --max-mode=750 t
    assert_fix "setfacl -n -m u:$ALICE:rx,m::rx -- ./t"
    run check_alice -R --need=read --max-mode=700 t
    assert_each '"\(.path) \(.fix)"' 't []' 't/f []'
}

@test "the fixes of one tree can be run in order" {
    make_directory t 700
    make_directory t/d 700
    make_file t/d/f 600
    run check_alice -R --need=read t
    jq -r '.checks[].fix[] | @sh' <<<"$output" | sh -e
    as_alice sh -ec 'ls t t/d; cat t/d/f'
}

@test "the script gives back what a repair takes from a need that holds today" {
    make_file f 644
    printf '%s\n' 'f max-mode=640 label=private' "f user=$ALICE need=read" >policy
    run check --format=sh --policy=policy
    assert_failure 1
    assert_line '# private: max-mode (policy:1); read (policy:2)'
    sh -c "$output"
    check --policy=policy
    as_alice cat f
    run ! as_bob cat f
}

@test "demands that conflict become comments, and nothing is opened for their sake" {
    make_directory d 700
    make_file d/key 600
    run check --format=sh --policy=- <<<$'d/key max-mode=600\n'"d/key user=$ALICE need=read"
    assert_line --regexp "^# CONFLICT: $WORK/d/key is left alone.* read \(-:2\); max-mode \(-:1\)"
    assert_line --regexp '^# UNMET: read \(-:2\): '
    refute_line --regexp '^(chmod|chown|setfacl)'
}

@test "the script does not open a directory that shields a file which it cannot change" {
    make_directory d 700
    make_file d/wanted 644
    make_file d/secret 644
    chattr +i d/secret
    run check_alice --format=sh --policy=- <<<$'d/wanted need=read\nd/secret deny=read'
    assert_line --regexp "^# CONFLICT: $WORK/d is left alone"
    refute_line --regexp '^(chmod|chown|setfacl)'
}

@test "the script covers a list that can be read only once, and shows no control character" {
    local name=$'-a\n\033[2J$(touch marker)\'\n'
    make_file "./$name" 666
    run check --format=sh --max-mode=644 -0 --paths-from=- < <(printf '%s\0' "$name")
    refute_output --partial $'\033'
    sh -c "$output"
    assert_stat "$name" %a 644
    assert_entries "$name"
}
