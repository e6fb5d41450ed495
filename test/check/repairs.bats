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
    assert_repair 'chown root -- ./own'
    run check --user=0 --deny=read f
    assert_check error allowed 'repair=[]'
}

@test "a change of owner takes the setuid bit away first, unless a rule asserts it" {
    make_file f 4755 "$ALICE"
    run check --owner=0 f
    assert_repair 'chmod u-s -- ./f' 'chown root -- ./f'
    check --format=sh --owner=0 --mode=4755 f | sh
    assert_stat f '%u %a' '0 4755'
}

@test "--secure is repaired at each weak point" {
    make_directory d 775 "$BOB"
    make_file d/f 646
    run check --secure d/f
    assert_repair 'chmod g-w -- ./d' 'chown root -- ./d' 'chmod o-w -- ./d/f'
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
    assert_unreadable f as_bob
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

assert_left_alone() {
    assert_line --regexp "^# CONFLICT: $WORK/$1 is left alone"
    refute_line --regexp '^(chmod|chown|setfacl)'
}

@test "the script makes no program run as a user or group that no --owner names" {
    make_root
    make_file image/user 4755 4999:0
    make_file image/group 2755 0:4999
    for options in '--mode=4755 --secure' '--mode=4755 --known-owner' \
        '--min-mode=u+s --deny=write --all-but=' "--mode=4755 --secure --owner=:$TEAM"; do
        # shellcheck disable=SC2086  # several options
        run check_image --format=sh $options /user
        assert_left_alone image/user
    done
    run check_image --format=sh --mode=2755 --known-owner /group
    assert_left_alone image/group
    check_image --format=sh --mode=2755 --owner=:team /group | sh
    assert_stat image/group '%g %a' "$TEAM 2755"
    make_directory image/d 2755 0:4999
    check_image --format=sh --mode=2755 --known-owner /d | sh
    assert_stat image/d '%g %a' '0 2755'
}

# assert_commands COMMAND...: those of the script in $output, with $WORK shown as a dot.
assert_commands() {
    assert_equal "$(grep -E '^(chmod|chown|setfacl) ' <<<"${output//"$WORK"/.}")" "$(printf '%s\n' "$@")"
}

@test "the script gives a directory away only after all below it, and follows no last link" {
    mkdir -p image/d
    make_file image/d/f 600
    run check_image --format=sh -R --owner="$ALICE" /
    assert_commands "chown -h $ALICE -- ./image/"{d/f,d,.}
    run check_image --format=sh -R --user="$ALICE" --need=write /d
    assert_commands "setfacl -P -n -m u:$ALICE:w,m::w -- ./image/d/f" \
        "setfacl -P -n -m u:$ALICE:rwx,m::rwx -- ./image/d"
    refute_output --partial 'Not only root'
}

@test "an owner can run the script that opens their closed directories, and the one that closes them" {
    make_directory t 0 "$ALICE"
    make_directory t/d 0 "$ALICE"
    make_file t/d/f 0 "$ALICE"
    for mode in 777 0; do
        run check --format=sh -R --mode="$mode" t
        as_alice sh -c "$output"
        check -R --mode="$mode" t
    done
}

@test "--secure gives a directory on the way to root, not to the owner of the file" {
    make_directory home 755 "$ALICE"
    make_file home/key 600 "$ALICE"
    run check --format=sh --secure --owner="$BOB" home/key
    assert_commands "chown -h $BOB -- ./home/key" 'chown -h root -- ./home'
}

@test "the script does not turn off an ACL that keeps somebody out" {
    make_file f 644
    setfacl -m "u:$BOB:-" f
    run check --format=sh --max-mode=g-r f
    assert_left_alone f
    run check --format=sh --max-mode=go-r f
    assert_commands 'chmod g-r,o-r -- ./f'
}

@test "a repair heeds who can swap the directories above an image, or above the current one" {
    make_directory u 755 "$ALICE"
    mkdir u/image
    make_file u/image/f
    run check --root=u/image --owner="$BOB" /f
    assert_repair "chown -h $BOB -- ./u/image/f"
    run check --root=u/image --format=sh --owner="$BOB" /f
    assert_output --partial 'Not only root can change this path'
    run env -C u/image safewrite checkperm --owner="$BOB" f
    assert_repair "chown -h $BOB -- ./u/image/f"
}

@test "no repair adds a set-id bit to a program that another repair gives to root" {
    make_root
    make_file image/f 755 4999:0
    for option in --secure --known-owner; do
        run check_image "$option" --mode=4755 /f
        assert_equal "$(jq -r '.checks[].repair[][0]' <<<"$output")" chown
    done
    run check_image --mode=4755 /f
    assert_repair 'chmod u+s -- ./image/f'
}

# assert_never_readable FILE RULE...: Bob cannot read it after any command of the rules' script.
assert_never_readable() {
    printf '%s\n' "${@:2}" >"$SCRATCH/policy"
    run check --format=sh --policy=- <"$SCRATCH/policy"
    mapfile -t commands < <(grep -E '^(chmod|chown|setfacl) ' <<<"$output")
    assert [ "${#commands[@]}" -ge 2 ]
    for command in "${commands[@]}"; do
        sh -c "$command"
        assert_unreadable "$1" as_bob
    done
    check --policy=- <"$SCRATCH/policy"
}

@test "the script closes a directory before it opens a file in it" {
    mkdir d && make_file d/key 600
    assert_never_readable d/key 'd mode=0700' 'd/key mode=0644'
}

@test "a new group gets no moment before the ACL that keeps one of its members out" {
    make_file f 640
    assert_never_readable f "f owner=0:$BOB mode=0640" "f user=$BOB deny=read"
}

@test "an ACL is not off for a moment while the owner changes" {
    make_file f 644
    setfacl -m "u:$BOB:-" f
    assert_never_readable f "f owner=$ALICE mode=0624"
}

@test "the script warns if it opens a directory and leaves a file in conflict" {
    make_directory d 700
    make_file d/key 644
    rules=('d/key max-mode=0600' "d/key user=$ALICE need=read")
    run check --format=sh --policy=- < <(printf '%s\n' 'd mode=0755' "${rules[@]}")
    assert_line --regexp '^# WARNING: a directory that this script opens'
    chmod 755 d
    run check --format=sh --policy=- < <(printf '%s\n' "${rules[@]}")
    assert_line --regexp '^# CONFLICT: '
    refute_output --partial WARNING
}

@test "a directory that may not be sticky is closed to others instead" {
    make_directory d 777
    check --format=sh --sticky --max-mode=777 d | sh
    assert_stat d %a 775
}

@test "a script for a list that could not be read to its end changes nothing" {
    make_file f 666
    run --separate-stderr check --format=sh --max-mode=644 --paths-from=<(printf 'f\ng\0h\n')
    assert_failure 2
    assert_line --partial '# UNMET: not all paths could be read'
    sh <<<"$output"
    assert_stat f %a 666
}
