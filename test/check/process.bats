#!/usr/bin/env bats
# --pid, idmapped mounts and stale groups. viewpoints.py holds the first two against real attempts.

load checks

setup() {
    common_setup
    require_root
}

is_asleep() {
    [[ $(cat "/proc/$1/comm") == sleep ]]
}

# serve COMMAND...: runs `COMMAND sleep`, and sets $service to its pid.
serve() {
    start service "$@" sleep 600
    service=$(pid_of service)
    wait_until is_asleep "$service"
}

ALICE_ONLY=(setpriv --reuid="$ALICE" --regid="$ALICE" --clear-groups)

@test "a process is judged with its own mounts and current directory" {
    make_directory data 777
    serve unshare --mount sh -ec 'mount --bind -o ro data data; cd data; exec "$@"' sh "${ALICE_ONLY[@]}"
    run check --pid="$service" --need=create f
    assert_check error denied errno=EROFS "blockers.0.mount_point=$WORK/data" "user.uid=$ALICE"
    assert_output --partial "on a read-only mount, at $WORK/data"
    run check_alice --need=create data/f
    assert_success
}

@test "a fix names a file by the caller's path, or through /proc if the caller has none" {
    mkdir private
    make_file shared 600
    serve unshare --mount sh -ec 'mount -t tmpfs -o mode=755 none private
        install -m 600 /dev/null private/f; exec "$@"' sh "${ALICE_ONLY[@]}"
    run check --pid="$service" --need=read shared
    assert_fix "setfacl -n -m u:$ALICE:r,m::r -- ./shared"
    run check --pid="$service" --need=read private/f
    assert_fix "setfacl -n -m u:$ALICE:r,m::r -- /proc/$service/root./private/f"
    apply_fix
    run check --pid="$service" --need=read private/f
    assert_success
}

@test "root in a user namespace has no power over the files of unmapped users" {
    require_user_namespaces
    make_file f 600 "$BOB:$BOB"
    serve "${ALICE_ONLY[@]}" unshare --map-root-user
    run check --pid="$service" --need=read f
    assert_denied EACCES unmapped_id f
}

@test "/proc/self is the process that is asked about" {
    make_file log 604
    serve sh -c 'exec "$@" 9<log' sh
    run check --pid="$service" --mode=604 /dev/fd/9
    assert_check ok ok
}

@test "a process that ends is an error, even if another takes its number" {
    make_file f
    serve
    start_fed checker safewrite checkperm --pid="$service" --need=read --paths-from=-
    feed f
    kill "$service"
    finish service
    echo $((service - 1)) >/proc/sys/kernel/ns_last_pid # that of the tests' own namespace
    start successor sleep 600
    assert_equal "$(pid_of successor)" "$service"
    feed f
    end_input
    finish checker
    assert_failure 1
    assert_json '.checks[-1] | .name == "pid" and .code == "os_error" and .errno == "ESRCH"'
}

@test "--pid refuses a process that is not there or not the caller's, and a second identity" {
    run check --pid=4194304 .
    assert_message 2 'cannot examine process 4194304: No such process'
    run as_alice safewrite checkperm --pid=$$ .
    assert_message 2 'Permission denied'
    for option in --user=0 --groups= --root=.; do
        run check --pid=$$ "$option" .
        assert_message 2 "--pid excludes ${option%=*}"
    done
    run check --pid= .
    assert_message 2 "bad --pid ''"
}

@test "a group that only the user database has yet is named, if it would do" {
    require_user_namespaces
    make_root
    make_file f 640 "0:$TEAM"
    make_file closed 600 "0:$TEAM"
    local as_stale_bob=(setpriv --reuid="$BOB" --regid="$BOB" --clear-groups)
    serve unshare --mount sh -ec 'mount --bind image/etc/passwd /etc/passwd
        mount --bind image/etc/group /etc/group; exec "$@"' sh "${as_stale_bob[@]}"
    local there=(nsenter --target="$service" --mount --wd)
    run "${there[@]}" safewrite checkperm --pid="$service" --need=read f closed
    assert_each '.details | endswith("group team: restart it")' true false
    run "${there[@]}" "${as_stale_bob[@]}" safewrite checkperm --need=read f closed
    assert_each '.details | endswith("group team: log in again")' true false
}

@test "two such groups are named together, where it takes both" {
    require_user_namespaces
    make_root
    echo 'crew:x:4242:bob' >>image/etc/group
    make_directory d 750 0:4242
    make_file d/f 640 "0:$TEAM"
    serve unshare --mount sh -ec 'mount --bind image/etc/passwd /etc/passwd
        mount --bind image/etc/group /etc/group; exec "$@"' sh \
        setpriv --reuid="$BOB" --regid="$BOB" --clear-groups
    run nsenter --target="$service" --mount --wd safewrite checkperm --pid="$service" --need=read d/f
    assert_each '.details | endswith("team and crew: restart it")' true
}

@test "on an idmapped mount, an unmapped user cannot create and an unmapped file cannot be written" {
    require_user_namespaces
    make_directory stored 777
    make_file stored/f 666 "$BOB:$BOB"
    mkdir shown
    PYTHONDONTWRITEBYTECODE=1 "$BATS_TEST_DIRNAME/namespaces.py" stored shown "0 $ALICE 1"
    run ! touch shown/new
    assert_output --partial 'Value too large'
    run check --need=create shown/new
    assert_denied EOVERFLOW unmapped_id shown
    run ! as_alice sh -c ': >>shown/f'
    assert_output --partial 'Permission denied'
    run check_alice --need=append shown/f
    assert_denied EACCES unmapped_id shown/f
    as_alice touch shown/new
    run check_alice --need=create shown/other
    assert_check ok ok
}
