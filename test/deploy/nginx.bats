#!/usr/bin/env bats
# Debian's own /etc/nginx is mirrored while a real nginx serves from it, in a network namespace that
# has only loopback. The namespace of mounts is this file's own too.
# bats file_tags=release-only,all-only
# shellcheck disable=SC2034  # deploy.bash reads the variables.

load deploy

setup_file() {
    load ../../scripts/packages
    export UNPACKED=$BATS_TEST_DIRNAME/../../build/packages
    unpack_package nginx "$UNPACKED/nginx"
    unpack_package nginx-common "$UNPACKED/nginx-common"
    PATH=$UNPACKED/nginx/usr/sbin:$PATH
}

inside() {
    nsenter --target "$(pid_of server)" --net "$@"
}

serves() {
    [[ $(inside curl --silent --noproxy '*' --header "Host: $1" http://127.0.0.1/) == "$2" ]]
}

setup() {
    common_setup
    require_root
    mkdir "$SANDBOX"/{etc,overlay}
    mount -t overlay overlay /etc -o "lowerdir=/etc,upperdir=$SANDBOX/etc,workdir=$SANDBOX/overlay"
    for directory in /run /var/log /var/lib; do
        mount -t tmpfs private "$directory"
    done
    mkdir /var/{log,lib}/nginx
    rm -rf /etc/nginx
    cp -a "$UNPACKED/nginx-common/etc/nginx" /etc
    # The package's installation makes this link.
    ln -s /etc/nginx/sites-available/default /etc/nginx/sites-enabled/default
    cp -a /etc/nginx rendered
    SITE=/etc/nginx SOURCE=rendered

    start server unshare --net sh -c 'ip link set lo up && exec nginx -g "daemon off;"'
    wait_until test -s /run/nginx.pid
    add_site shop
    deploy
    assert_success
    wait_until serves shop shop
}

teardown() {
    stop_background_jobs
    umount --lazy /etc /run /var/log /var/lib
    common_teardown
}

add_site() {
    echo "server { listen 127.0.0.1:80; server_name $1; return 200 $1; }" >"rendered/sites-available/$1"
    ln -s "../sites-available/$1" rendered/sites-enabled
}

# The README's own line.
deploy() {
    run inside sh -c "$(grep '^sudo safewrite .*--delete /etc/nginx' "$BATS_TEST_DIRNAME/../../README.md" |
        sed 's/^sudo //')"
}

@test "one site is added and another removed" {
    add_site blog
    rm rendered/sites-{available,enabled}/shop
    deploy
    assert_success
    assert_mirrored
    wait_until serves blog blog
    wait_until eval '! serves shop shop'
}

@test "a bad change is rolled back while nginx goes on serving" {
    BEFORE=$(inventory /etc/nginx)
    add_site blog
    rm rendered/sites-enabled/shop rendered/mime.types
    deploy
    assert_failure 4
    assert_output --regexp 'mime.types.*every target is as it was'
    assert_as_before
    serves shop shop
    inside nginx -t
}
