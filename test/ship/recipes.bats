#!/usr/bin/env bats
# Each code block of docs/recipes.md, run as it stands.
# bats file_tags=release-only

load ../lib/common

setup_file() {
    cp "$BATS_TEST_DIRNAME/../../docs/recipes.md" "$BATS_TEST_FILENAME" "$BATS_FILE_TMPDIR"
}

teardown() {
    local directory
    stop_background_jobs
    for directory in "${covered[@]}"; do
        umount --lazy "$directory"
    done
    common_teardown
}

# block N: the Nth block under the heading that this test is named after.
block() {
    awk -v heading="## $BATS_TEST_DESCRIPTION" -v wanted="$1" '
        /^```/ { fenced = !fenced; count += fenced && inside; next }
        !fenced && /^## / { inside = $0 == heading }
        inside && fenced && count == wanted { print; found = 1 }
        END { exit !found }' "$BATS_FILE_TMPDIR/recipes.md"
}

# recipe N [COMMAND_PREFIX]...
recipe() {
    local script
    script=$(block "$1") && "${@:2}" sh -ec "$script"
}

# race COUNT COMMAND...: all at once, and all must succeed.
race() {
    local i
    for ((i = 0; i < $1; i++)); do
        start "racer$i" "${@:2}"
    done
    for ((i = 0; i < $1; i++)); do
        finish "racer$i"
        assert_success
    done
}

# Gives this file's mount namespace an /etc whose changes go to the sandbox, and empty directories
# in place of the others that the recipes write.
private_system() {
    require_root
    local directory
    mkdir "$SANDBOX"/{etc,overlay}
    mount -t overlay overlay /etc -o "lowerdir=/etc,upperdir=$SANDBOX/etc,workdir=$SANDBOX/overlay"
    covered=(/etc)
    for directory in /run /srv /var/lib; do
        mount -t tmpfs -o mode=755 private "$directory"
        covered+=("$directory")
    done
}

# private_sudo RULE: in the private /etc, Alice is the only other user and this the only rule.
private_sudo() {
    printf '%s\n' root:x:0:0::/:/bin/sh "alice:x:$ALICE:$ALICE::/:/bin/sh" >/etc/passwd
    echo "127.0.0.1 localhost $HOSTNAME" >/etc/hosts
    install -m 440 /dev/stdin /etc/sudoers <<END
Defaults !fqdn, !syslog, !pam_acct_mgmt, !pam_session, !pam_setcred, !use_pty
Defaults secure_path="$TEST_FOLDER/bin:/usr/bin", env_keep=SAFEWRITE_STATE_DIR
$1
END
}

@test "every recipe has a test of its name" {
    assert_equal "$(sed -n 's/^## //p' "$BATS_FILE_TMPDIR/recipes.md")" \
        "$(sed -n 's/^@test "\(.*\)" {$/\1/p' "$BATS_FILE_TMPDIR/recipes.bats" | sed '1d; s/\\//g')"
}

# bats test_tags=all-only
@test "In place of \`| sudo tee\`" {
    private_system
    mkdir -p /etc/sysctl.d
    private_sudo 'alice ALL = NOPASSWD: ALL'
    run recipe 1 as_alice
    assert_silent_success
    assert_content /etc/sysctl.d/90-swap.conf 'vm.swappiness = 10'
    as_alice sudo safewrite --exec who -- id -u
    assert_content who 0
    failing='sh -c "seq 1000000; exit 18" | sudo safewrite who'
    run -4 as_alice sh -c "$failing"
    echo 'Defaults use_pty' >>/etc/sudoers
    run -4 as_alice script -qec "$failing" /dev/null
    assert_output --partial "the producer 'sh' failed"
    assert_content who 0

    private_sudo "$(block 2 | sed "s|/usr/bin/|$TEST_FOLDER/bin/|")"
    as_alice sudo -n safewrite --max-size=4K /etc/motd <<<hello
    run ! as_alice sudo -n safewrite --max-size=4K /etc/motd --append <<<more
    assert_output --regexp 'password is required|not allowed'
    assert_content /etc/motd hello
}

@test "Edit JSON with jq" {
    echo '{"name": "app"}' >app.json
    recipe 1
    assert_equal "$(jq -c . app.json)" '{"name":"app","port":8080}'
    echo '{broken' >app.json
    run -4 recipe 1
    assert_content app.json '{broken'

    race 10 recipe 2
    assert_equal "$(jq -c . state.json)" '{"runs":10}'
    for broken in '{broken' '{"runs": 1}, "keep": 2}'; do
        echo "$broken" >state.json
        run -4 recipe 2
        assert_content state.json "$broken"
    done
}

@test "A metrics file" {
    private_system
    race 3 with_umask 077 recipe 1
    cd /var/lib/node_exporter
    assert_entries backup.prom
    assert_stat backup.prom %a 644
    grep -qxE 'backup_last_success_seconds [0-9]+' backup.prom
}

@test "A secret, made once" {
    private_system
    rm -rf /etc/app
    make_and_show() {
        recipe 1 && sha256_of </etc/app/secret >>digests
    }
    race 10 make_and_show
    assert_stat /etc/app/secret '%a %s' '600 32'
    assert_equal "$(uniq -c digests | xargs)" "10 $(sha256_of </etc/app/secret)"
}

# bats test_tags=all-only
@test "Validate sudoers" {
    private_system
    private_sudo ''
    mkdir -p /etc/sudoers.d
    rule='alice ALL = /usr/bin/true'
    echo "$rule" >deploy.sudoers
    recipe 1
    assert_stat /etc/sudoers.d/deploy %a 440
    echo 'alice ALL = = (' >deploy.sudoers
    run -4 recipe 1
    assert_output --partial 'syntax error'
    refute_output --partial hint
    assert_content /etc/sudoers.d/deploy "$rule"
}

# site TEXT: the configuration of a server that gives every request this answer.
site() {
    printf 'ErrorDocument 404 "%s"\n' "$1"
}

serves() {
    [[ $(curl --silent --noproxy '*' "http://127.0.0.1:$port/none") == "$1" ]]
}

# bats test_tags=all-only
@test "Test, reload on change, roll back" {
    private_system
    port=$(python3 -c 'import socket; print(socket.create_server(("127.0.0.1", 0)).getsockname()[1])')
    rm -rf /etc/apache2
    mkdir -p /etc/apache2/conf.d bin
    cat >/etc/apache2/apache2.conf <<END
LoadModule mpm_prefork_module /usr/lib/apache2/modules/mod_mpm_prefork.so
LoadModule authz_core_module /usr/lib/apache2/modules/mod_authz_core.so
Listen 127.0.0.1:$port
ServerName localhost
User #$ALICE
Group #$ALICE
DocumentRoot /srv
DefaultRuntimeDir /run
PidFile /run/httpd.pid
ErrorLog $SCRATCH/httpd.log
Include conf.d/*.conf
END
    ln -s /usr/sbin/apache2 bin/httpd # Debian renames it
    PATH=$WORK/bin:$PATH
    site one >/etc/apache2/conf.d/site.conf
    start server httpd -DFOREGROUND
    wait_until serves one

    site two >site.conf
    recipe 1
    wait_until serves two
    run recipe 1
    assert_silent_success # a test would have printed "Syntax OK"

    echo Nonsense >site.conf
    run -4 recipe 1
    assert_content /etc/apache2/conf.d/site.conf "$(site two)"
    serves two
}

# Serves the private system's accounts on loopback.
start_sshd() {
    local unpacked=$BATS_TEST_DIRNAME/../../build/packages/openssh-server
    load ../../scripts/packages
    unpack_package openssh-server "$unpacked"
    echo 'sshd:x:4300:65534::/run/sshd:/bin/false' >>/etc/passwd
    sed -i 's/^alice:x:/alice:*:/' /etc/passwd
    mkdir /run/sshd
    ssh-keygen -q -t ed25519 -N '' -f host_key
    port=$(python3 -c 'import socket; print(socket.create_server(("127.0.0.1", 0)).getsockname()[1])')
    local helper options=()
    for helper in Session Auth; do
        [[ ! -e $unpacked/usr/lib/openssh/sshd-${helper,} ]] ||
            options+=(-o "Sshd${helper}Path=$unpacked/usr/lib/openssh/sshd-${helper,}")
    done
    start sshd "$unpacked/usr/sbin/sshd" -D -e -f /dev/null -h "$WORK/host_key" "${options[@]}" \
        -o "ListenAddress=127.0.0.1:$port" -o PidFile=none -o UsePAM=no
    wait_until grep -q listening "$SCRATCH/sshd.output"
}

log_in() {
    ssh -q -F /dev/null -i laptop -p "$port" -o BatchMode=yes -o IdentitiesOnly=yes -o IdentityAgent=none \
        -o StrictHostKeyChecking=no -o UserKnownHostsFile=/dev/null alice@127.0.0.1 true
}

# bats test_tags=all-only
@test "Add a line once, or change a setting" {
    private_system
    private_sudo ''
    make_directory "$HOME" 755 "$ALICE:$ALICE"
    sed -i "/^alice/s|:/:|:$HOME:|" /etc/passwd
    echo 'ssh-ed25519 AAAA+.* laptop' >laptop.pub
    race 10 recipe 1
    cmp ~/.ssh/authorized_keys laptop.pub
    printf 'no newline' >~/.ssh/authorized_keys
    recipe 1
    assert_content ~/.ssh/authorized_keys 'no newline' "$(<laptop.pub)"

    start_sshd
    rm laptop.pub && ssh-keygen -q -t ed25519 -N '' -f laptop
    run ! log_in
    for caller in env as_alice; do
        rm -r ~/.ssh
        with_umask 002 recipe 1 "$caller"
        assert_stat ~/.ssh '%a %u' "700 $ALICE"
        log_in
    done

    printf '%s\n' '#max_connections = 100' 'port = 5432' >postgresql.conf
    recipe 2
    assert_content postgresql.conf 'max_connections = 200' 'port = 5432'
    echo 'max_connections = 5' >>postgresql.conf
    run -3 recipe 2
    assert_output --partial '1, 3'
}

@test "A setting in its section" {
    printf '%s\n' '#PasswordAuthentication yes' 'Match User backup' 'PasswordAuthentication yes' >sshd_config
    printf '%s\n' '[mysqld]' '[mysqldump]' quick >my.cnf
    recipe 1
    assert_content sshd_config 'PasswordAuthentication no' 'Match User backup' 'PasswordAuthentication yes'
    assert_content my.cnf '[mysqld]' 'max_connections = 200' '[mysqldump]' quick
}

# bats test_tags=all-only
@test "Several edits of one file" {
    printf '%s\n' GRUB_TIMEOUT=5 'GRUB_CMDLINE_LINUX="quiet"' >grub
    recipe 1
    run -4 recipe 1
    assert_content grub GRUB_TIMEOUT=2 'GRUB_CMDLINE_LINUX="quiet audit=1"'
    printf '%s\n' '[db]' 'socket = /run/db' >app.ini
    recipe 2
    assert_content app.ini '[db]' 'port = 5432'
}

@test "Own a block in a shared file" {
    local block=('# BEGIN build-farm' 'Host build' '    User ci' '# END build-farm')
    echo before >ssh_config
    recipe 1
    assert_content ssh_config before "${block[@]}"
    sed -i 's/User ci/User me/; $a after' ssh_config
    recipe 1
    assert_content ssh_config before "${block[@]}" after
    recipe 2
    assert_content ssh_config before after
}

# make_pair KEY CERTIFICATE
make_pair() {
    openssl req -x509 -newkey ed25519 -nodes -subj /CN=localhost -keyout "$1" -out "$2" 2>/dev/null
}

@test "A key and its certificate" {
    mkdir tls
    make_pair privkey.pem fullchain.pem
    chmod 644 privkey.pem fullchain.pem
    with_umask 022 recipe 1
    cmp tls/site.key privkey.pem
    cmp tls/site.crt fullchain.pem
    assert_stat tls/site.key %a 600
    assert_stat tls/site.crt %a 644

    cp -r tls before
    make_pair privkey.pem unused
    make_pair unused fullchain.pem
    run -4 recipe 1
    diff -r before tls
}

@test "A directory of configuration" {
    mkdir -p rendered/sites conf.d
    make_file conf.d/local.conf && make_file conf.d/dropped
    echo one | tee rendered/main >rendered/sites/a
    run -0 recipe 1
    assert_output 'the configuration has changed'
    assert_content conf.d/sites/a one
    assert_content conf.d/local.conf old
    assert_not_exists conf.d/dropped

    touch -d @1000 conf.d/main
    run recipe 1
    assert_silent_success
    assert_stat conf.d/main %Y 1000

    echo two >rendered/main
    : >rendered/sites/a
    run -1 recipe 1
    assert_content conf.d/main one
}

# bats test_tags=all-only
@test "Switch to a new release" {
    mkdir -p releases/{41,42}
    ln -s releases/41 current
    printf '#!/bin/sh\ntest -e current/healthy\n' | install /dev/stdin check-health
    printf '#!/bin/sh\nreadlink current >>started\n' | install /dev/stdin restart
    run -4 recipe 1
    assert_content started releases/{42,41}
    touch releases/42/healthy
    recipe 1
    assert_equal "$(readlink current)" releases/42
}

@test "Rename across a source tree" {
    git init -q
    echo 'fetch_user(); fetch_users()' | tee a.py 'two words.py' >notes.txt
    echo pass >b.py
    touch __init__.py
    touch -d @1000 b.py
    git add .
    recipe 1
    assert_content a.py 'load_user(); fetch_users()'
    cmp a.py 'two words.py'
    assert_content notes.txt 'fetch_user(); fetch_users()'
    assert_stat b.py %Y 1000
    run -4 recipe 1
}

@test "A formatting check in CI" {
    mkdir config
    echo '{}' >config/tidy.json
    echo '{"b": 1, "a": 2}' >config/untidy.json
    run -7 --separate-stderr recipe 1
    assert_content config/untidy.json '{"b": 1, "a": 2}'
    patch -p0 <<<"$output"
    run recipe 1
    assert_silent_success
    echo '{broken' >config/broken.json
    run -4 recipe 1
}

@test "A container's /etc/hosts" {
    private_system
    mkdir /srv/app
    printf '%s\n' '127.0.0.1 localhost' '10.0.0.2 db' '10.0.0.3 db2' >/srv/app/hosts
    touch /etc/hosts
    bind_mount /srv/app/hosts /etc/hosts
    run ! sed -i s/a/b/ /etc/hosts
    assert_output --partial 'Device or resource busy'
    recipe 1
    assert_content /srv/app/hosts '127.0.0.1 localhost' '10.0.0.7 db' '10.0.0.3 db2'

    echo '10.0.0.8 db' >hosts.new
    recipe 2
    assert_content /etc/hosts '10.0.0.8 db'
}

@test "A pipeline" {
    echo schema >schema.sql
    echo data >data.sql
    recipe 1
    rm data.sql
    run -4 recipe 1
    assert_equal "$(gunzip <dump.sql.gz | xargs)" 'schema data'
}

# assert_counts COMMAND...: racing runs lose no increment, and another error ends the loop.
assert_counts() {
    echo 0 >counter
    race 10 "$@"
    assert_content counter 10
    run ! prlimit --fsize=1 "$@"
    assert_output --partial 'File too large; the target is unchanged'
    assert_content counter 10

    # All that safewrite sees of a caller who dies is that the input ends early.
    mkdir bin
    printf '#!/bin/sh\nhead -c 1 | %s "$@"\n' "$(command -v safewrite)" | install /dev/stdin bin/safewrite
    PATH=$WORK/bin:$PATH run ! "$@"
    assert_output --partial 'does not match --input-sha256'
    assert_content counter 10
}

# bats test_tags=all-only
@test "In a git repository" {
    git init -q .
    recipe 1
    make_file f && git add .
    run -137 safewrite --verify='kill -KILL $PPID' f <<<new
    echo edit >>f
    assert_equal "$(git ls-files --others --exclude-standard)" ''
    safewrite -q --recover=force .
    assert_equal "$(git ls-files --others | wc -l)" 1
    assert_equal "$(git ls-files --others --exclude-standard)" ''
}

@test "From Python" {
    assert_counts python3 -c "$(block 1)"
}

# bats test_tags=all-only
@test "From Node" {
    assert_counts node -e "$(block 1)"
}

# assert_moves COMMAND...: racing runs each move one from the file from to the file to.
assert_moves() {
    echo 8 >from
    echo 0 >to
    race 8 "$@"
    assert_equal "$(cat from to | xargs)" '0 8'
    chmod 444 to
    run without_capabilities dac_override "$@"
    assert_failure
    assert_content from 0
}

@test "Several files from Python" {
    require_root
    assert_moves python3 -c "$(block 1)"
}

# bats test_tags=all-only
@test "Several files from Node" {
    require_root
    assert_moves node -e "$(block 1)"
}

@test "An entrypoint's volume check" {
    private_system
    block 1 | install /dev/stdin entrypoint
    mkdir /srv/data
    run -1 as_alice ./entrypoint echo started
    refute_line started
    assert_output --partial 'setfacl'

    chown "$ALICE" /srv/data
    run -0 --separate-stderr as_alice ./entrypoint echo started
    assert_output started

    bind_mount /srv/data /srv/data ro
    run -1 as_alice ./entrypoint echo started
    assert_output --partial read-only
}

@test "A doctor command" {
    enter_filesystem tmpfs 1M
    make_directory home 755 "$ALICE:$ALICE"
    doctor=(as_alice env -u XDG_DATA_HOME "HOME=$WORK/home")
    run -0 recipe 1 "${doctor[@]}"
    assert_output '1 ok, 0 warnings, 0 errors'

    mkdir home/.local
    run -1 recipe 1 "${doctor[@]}"
    assert_output --partial "cannot write in $WORK/home/.local"
    chown "$ALICE" home/.local
    as_alice mkdir -p home/.local/share/app
    run -0 recipe 1 "${doctor[@]}"

    sqlite3 home/.local/share/app/app.db 'create table t(x)'
    run -1 recipe 1 "${doctor[@]}"
    assert_output --partial 'cannot write'
    chown "$ALICE" home/.local/share/app/app.db
    run -0 recipe 1 "${doctor[@]}"

    fill_filesystem
    run -1 recipe 1 "${doctor[@]}"
    assert_output --partial 'is full'
    run ! as_alice sqlite3 home/.local/share/app/app.db 'insert into t values (1)'
}

@test "A policy step in CI" {
    block 1 >.checkperm
    mkdir scripts .git
    make_file .git/ignored 666
    make_file scripts/build.sh 755
    run recipe 2
    assert_silent_success

    chmod 644 scripts/build.sh
    make_file deploy.key 644
    run -1 recipe 2
    assert_line --regexp '^::error file=scripts/build.sh,'
    assert_line --regexp '^::error file=deploy.key,'
}

# The installed files of some Debian packages, with their owners and modes.
unpack_packages() {
    mkdir -p rootfs/usr/{bin,sbin,lib,lib64}
    ln -s usr/{bin,sbin,lib,lib64} rootfs
    dpkg-query --listfiles "$@" | grep -E '^/' | grep -vE '^/(s?bin|lib(64)?|\.)$|^/usr/share/|gconv' |
        tar -c -C / --no-recursion --ignore-failed-read --absolute-names -T - 2>/dev/null |
        tar -x -C rootfs --keep-directory-symlink 2>/dev/null
    install -m 644 /usr/share/base-passwd/passwd.master rootfs/etc/passwd
    install -m 644 /usr/share/base-passwd/group.master rootfs/etc/group
}

@test "Audit a root file system" {
    require_root
    unpack_packages base-files base-passwd dash libc6
    install -m 640 -g 42 /dev/null rootfs/etc/shadow
    printf '#!/bin/sh\necho started\n' | install /dev/stdin rootfs/entrypoint
    block 1 >image.policy
    run recipe 2
    assert_success
    assert_equal "$(chroot --userspec=33:33 rootfs /entrypoint)" started

    chmod 644 rootfs/etc/shadow
    chmod 700 rootfs/usr/bin/dash
    mkdir -m 777 rootfs/srv
    install -o "$ALICE" /dev/null rootfs/etc/app.conf
    run -126 chroot --userspec=33:33 rootfs /entrypoint
    run -1 recipe 2
    for label in passwords 'no stray owner' 'shared directories' 'only root configures' 'it starts'; do
        assert_line --partial "error [$label] "
    done
    grep -q 'failures="5"' audit.xml

    sh mend.sh
    run recipe 2
    assert_success
    assert_equal "$(chroot --userspec=33:33 rootfs /entrypoint)" started
}
