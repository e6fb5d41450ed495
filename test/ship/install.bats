#!/usr/bin/env bats
# What a stranger gets: a clone that is installed, packaged and linked statically, and then deleted.
# bats file_tags=release-only,all-only

load ../lib/common

# rebuild CMAKE_OPTION...: these options change only the link, so the sources are compiled once.
rebuild() {
    cmake -S clone -B build -DSAFEWRITE_{SHARED_LIBS,STATIC,SPONGE}=OFF "$@"
    cmake --build build --parallel "$(nproc)"
}

setup_file() {
    export MADE=$BATS_FILE_TMPDIR
    cd "$MADE" || return
    # The origin is the working tree, so that changes are tested before they are committed.
    mkdir origin
    tar -C "$BATS_TEST_DIRNAME/../.." --exclude=./build --exclude=./.git -c . |
        tar -C origin --no-same-owner -x
    export GIT_CONFIG_GLOBAL=/dev/null GIT_CONFIG_NOSYSTEM=1
    git -C origin init --quiet
    git -C origin add .
    git -C origin -c user.name=Alice -c user.email=alice@example.org commit --quiet -m Snapshot
    git clone --quiet "file://$MADE/origin" clone

    cmake -S clone -B build
    cmake --build build --parallel "$(nproc)"
    cmake --install build --prefix "$MADE/a prefix"

    rebuild -DSAFEWRITE_SHARED_LIBS=ON
    with_umask 077 cmake --build build --target package
    mv build/safewrite_*.deb safewrite.deb

    rebuild -DSAFEWRITE_SPONGE=ON -DCMAKE_INSTALL_PREFIX="$MADE/final"
    DESTDIR=$MADE/staged cmake --install build

    rebuild -DSAFEWRITE_STATIC=ON
    cp build/safewrite static
    rm -rf origin clone build
}

files_under() {
    find "$1" ! -type d ! -name '*.md' -printf '%P\n' | LC_ALL=C sort
}

# assert_works PROGRAM
assert_works() {
    make_file f 640
    run "$1" --json f <<<new
    assert_ok action=replaced strategy=atomic file.mode=0640
    ln f g
    run "$1" --json --filter f -- tr a-z A-Z
    assert_ok strategy=inplace reason=hardlinks
    assert_content g NEW
    run "$1" checkperm --need=save --mode=640 f
    assert_fields status=ok summary.ok=2
}

@test "--prefix gets the expected files, and no sponge" {
    assert_equal "$(files_under "$MADE/a prefix")" "bin/safewrite
share/bash-completion/completions/safewrite
share/doc/safewrite/copyright
share/fish/vendor_completions.d/safewrite.fish
share/man/man1/safewrite-checkperm.1
share/man/man1/safewrite.1
share/safewrite/batch.schema.json
share/safewrite/checkperm.schema.json
share/safewrite/write.schema.json
share/zsh/site-functions/_safewrite"
    assert_file_exists "$MADE/a prefix/share/doc/safewrite/recipes.md"
    assert_works "$MADE/a prefix/bin/safewrite"
}

@test "DESTDIR takes everything, and the sponge link works from there" {
    assert_not_exists "$MADE/final"
    assert_equal "$(files_under "$MADE/staged")" "$(
        { files_under "$MADE/a prefix" && printf '%s\n' bin/sponge share/man/man1/sponge.1; } |
            sed "s|^|${MADE#/}/final/|" | LC_ALL=C sort
    )"
    make_file f
    "$MADE/staged$MADE/final/bin/sponge" f </dev/null
    assert_stat f %s 0
}

@test "lintian finds no error or warning in the package" {
    run lintian --fail-on error,warning "$MADE/safewrite.deb"
    assert_success
}

@test "the package depends on the libraries that it links, and has their notices" {
    run dpkg-deb --field "$MADE/safewrite.deb" Depends
    assert_output --regexp 'libbsd0.*libc6.*libjansson.*libnettle.*libpcre2'
    dpkg-deb --extract "$MADE/safewrite.deb" root
    run cat root/usr/share/doc/safewrite/copyright
    for notice in libbsd 'The Regents' 'Petri Lehtinen' Nettle 'University of Cambridge' 'Zoltan Herczeg' \
        LGPL-3 xxHash 'Yann Collet' 'The safewrite authors'; do
        assert_output --partial "$notice"
    done
}

@test "dpkg installs the package in a root of its own, where it works, and purges it" {
    mkdir -p root/var/lib/dpkg/{info,updates}
    touch root/var/lib/dpkg/status
    # That root's database does not know of the libraries, which the program finds in the real one.
    dpkg=(dpkg --root="$WORK/root" --log="$SCRATCH/dpkg.log" --force-not-root --force-depends)
    "${dpkg[@]}" --path-include='*' --install "$MADE/safewrite.deb"
    assert_works root/usr/bin/safewrite
    assert_file_exists root/usr/share/zsh/vendor-completions/_safewrite
    run mandoc root/usr/share/man/man1/safewrite.1.gz
    assert_output --partial 'SAFEWRITE(1)'
    "${dpkg[@]}" --purge safewrite
    assert_not_exists root/usr
}

# run_readme BIN_DIRECTORY: its examples, with their system paths moved here. What a user would bring
# is a script; test/deploy/nginx.bats runs the line for nginx against the real one.
run_readme() {
    mkdir -p tools rendered etc/nginx srv/app/data workspace releases/42
    echo 'exec "$@"' >tools/sudo
    echo 'echo dump' >tools/pg_dump
    echo 'echo "$*" >>nginx.log' >tools/nginx
    echo 'echo "[{\"path\": \"workspace/made\", \"content\": \"made\"}]"' >tools/generate
    echo 'test -d current' >healthy
    chmod +x tools/* healthy
    printf '%s\n' b a b >list
    echo '{}' >app.json
    printf '[mysqld]\nport=1\n[client]\nport=1\n' >my.cnf
    echo port=1 >app.conf && ln app.conf alias
    for name in app.conf.new k.pem c.pem new.conf a.conf feed rendered/site etc/nginx/stale; do
        echo "$name" >"$name"
    done

    examples=$(sed -n '/^```sh/,/^```$/ { /^```/d; s| /etc/| etc/|; s| /srv/| srv/|; s/=www-data/=root/; p }' \
        "$BATS_TEST_DIRNAME/../../README.md")
    run env PATH="$1:$PWD/tools:/usr/bin" url="file://$PWD/feed" sh -ec "$examples"
    assert_success
    assert_line +app.conf.new
    assert_line '1 ok, 0 warnings, 0 errors'
    assert_equal "$(zcat app.sql.gz) $(jq .port app.json) $(ls etc/nginx)" 'dump 80 site'
    assert_equal "$(cat alias list feed.xml site.{key,crt} b.conf nginx.log workspace/made | xargs)" \
        'port=80 a b feed k.pem c.pem new.conf -t -s reload made'
    assert_content my.cnf '[mysqld]' port=3307 '[client]' port=1
    assert_not_exists a.conf
    assert_equal "$(readlink current)" releases/42
}

@test "the README's examples run with what was installed from a git URL" {
    run_readme "$MADE/a prefix/bin"
}

@test "the README's examples run with what the package holds" {
    dpkg-deb --extract "$MADE/safewrite.deb" root
    run_readme "$PWD/root/usr/bin"
}

# Makes the current directory a root that holds the static program and nothing else.
make_empty_root() {
    require_root
    cp "$MADE/static" safewrite
}

inside() {
    SAFEWRITE_STATE_DIR=/state chroot "$WORK" /safewrite "$@"
}

@test "in an empty root, the static build creates, replaces, appends and writes in place" {
    make_empty_root
    run inside --json --parents /d/f <<<one
    assert_ok action=created durable=true
    chown "$ALICE:$TEAM" d/f
    setfacl -m "u:$BOB:r" d/f
    setfattr -n user.note -v kept d/f
    identity=$(identity_of d/f)
    run inside --json /d/f <<<two
    assert_ok action=replaced strategy=atomic
    assert_identity d/f "$identity"

    ln d/f g
    run inside --json /g <<<three
    assert_ok strategy=inplace reason=hardlinks
    run inside --json --append --backup /g <<<four
    assert_ok action=appended
    assert_content d/f three four
    assert_content g~ three
    assert_entries safewrite d g g~
}

@test "in an empty root, the static checkperm is uncertain only where an ACL could decide" {
    make_empty_root
    make_file f 640
    setfacl -m "u:$ALICE:r" f
    run inside checkperm -u "$ALICE" --need=read /f
    assert_fields checks.0.code=uncertain
    chmod 600 f
    run inside checkperm -u "$ALICE" --need=read /f
    assert_fields checks.0.code=denied
    run inside checkperm /f
    assert_fields status=ok
}

@test "in an empty root, the static build knows users by number, and by name given /etc/passwd" {
    make_empty_root
    run inside --json --owner="$ALICE:$TEAM" /f <<<new
    assert_ok "file.uid=$ALICE" "file.gid=$TEAM"
    run inside --json --owner=bob /f <<<new
    assert_error usage

    mkdir etc
    echo "bob:x:$BOB:$BOB::/:" >etc/passwd
    echo "team:x:$TEAM:bob" >etc/group
    run inside --json --owner=bob:team /f <<<new
    assert_ok "file.uid=$BOB" "file.gid=$TEAM"
    make_directory shared 770 "0:$TEAM"
    run inside checkperm -u bob --need=write /shared
    assert_fields status=ok checks.0.user.name=bob
}

@test "on a whole system, the static build loads no module of nsswitch.conf" {
    require_root
    printf '%s: files compat systemd\n' passwd group >nsswitch.conf
    run traced -f unshare --mount sh -c 'mount --bind nsswitch.conf /etc/nsswitch.conf &&
        "$0" checkperm --format=text -u "$1" --need=read . && "$0" checkperm -u root .' \
        "$MADE/static" "$ALICE"
    assert_success
    refute_call libnss_
    assert_works "$MADE/static"
}
