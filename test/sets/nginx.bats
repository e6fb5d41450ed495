#!/usr/bin/env bats
# A real nginx, on loopback, takes a new key and certificate together.
# bats file_tags=release-only,all-only

load ../lib/common

# make_pair NAME: NAME.key and NAME.crt, whose subject is NAME.
make_pair() {
    openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -noenc -days 1 -subj "/CN=$1" \
        -addext subjectAltName=IP:127.0.0.1 -keyout "$1.key" -out "$1.crt" 2>/dev/null
}

# serves NAME: a client that trusts only that certificate gets the page.
serves() {
    [[ $(curl --silent --noproxy '*' --cacert "$1.crt" "https://127.0.0.1:$port/") == served ]]
}

# deploy KEY CERTIFICATE
deploy() {
    run safewrite --from="$1" -m 600 tls.key --and --from="$2" tls.crt \
        --verify="$NGINX -t && $NGINX -s reload"
}

setup_file() {
    local unpacked=$BATS_TEST_DIRNAME/../../build/packages/nginx
    PATH=$PATH:$unpacked/usr/sbin
    ! command -v nginx >/dev/null || return 0
    load ../../scripts/packages
    unpack_package nginx "$unpacked"
}

setup() {
    common_setup
    NGINX="nginx -q -p $WORK -c nginx.conf -e stderr"
    port=$(python3 -c 'import socket; print(socket.create_server(("127.0.0.1", 0)).getsockname()[1])')
    cat >nginx.conf <<END
daemon off;
pid nginx.pid;
events {}
http {
    access_log off;
    $(printf '%s_temp_path temp; ' client_body fastcgi proxy scgi uwsgi)
    server {
        listen 127.0.0.1:$port ssl;
        ssl_certificate tls.crt;
        ssl_certificate_key tls.key;
        return 200 served;
    }
}
END
    make_pair first
    make_pair second
    safewrite --from=first.key tls.key --and --from=first.crt tls.crt
    start server sh -c "exec $NGINX"
    wait_until serves first
}

@test "nginx serves a new key and certificate" {
    deploy second.key second.crt
    assert_success
    wait_until serves second
    assert_stat tls.key %a 600
}

@test "a pair that does not match is rolled back, and nginx goes on serving" {
    make_pair third
    deploy second.key third.crt
    assert_failure 4
    assert_output --regexp 'key values mismatch.*every target is as it was'
    cmp tls.key first.key
    cmp tls.crt first.crt
    serves first
    $NGINX -t
}
