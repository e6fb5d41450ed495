#!/usr/bin/env bats
# Edits as the files' real readers see them, and as Ansible would make them.
# bats file_tags=release-only,all-only

load ../lib/common
load ../../scripts/packages

# stock PACKAGE PATH: where that file of the package lies.
stock() {
    local unpacked=$BATS_TEST_DIRNAME/../../build/packages/$1
    unpack_package "$1" "$unpacked" && echo "$unpacked/$2"
}

# sshd_says USER KEYWORD: sshd wants its account and /run/sshd even for -T.
sshd_says() {
    printf '%s:x:%s:0::/:\n' root 0 sshd 4300 >passwd
    unshare --mount sh -ec 'mount -t tmpfs none /run && mkdir /run/sshd
        mount --bind passwd /etc/passwd && exec "$@"' - \
        "$(stock openssh-server usr/sbin/sshd)" -T -f sshd_config -h host_key -C "user=$1" |
        sed -n "s/^$2 //p"
}

# ini_value FILE SECTION KEY
ini_value() {
    python3 -c 'import configparser, sys
parser = configparser.ConfigParser(allow_no_value=True, interpolation=None, strict=True)
parser.read(sys.argv[1])
print(parser.get(sys.argv[2], sys.argv[3], fallback="unset"))' "$@"
}

@test "sshd sees a global setting in Debian's file with a Match block, and the block keeps its own" {
    require_root
    ssh-keygen -q -t ed25519 -N '' -f host_key
    grep -v '^Include\|^#PasswordAuth' "$(stock openssh-server usr/share/openssh/sshd_config)" >sshd_config
    printf '%s\n' 'Match User backup' '    X11Forwarding no' '    MaxSessions 1' >>sshd_config
    assert_equal "$(sshd_says alice passwordauthentication)" yes

    run -3 safewrite --line='^#?PasswordAuthentication' sshd_config <<<'PasswordAuthentication no'
    safewrite --line='^#?PasswordAuthentication\s' --section= sshd_config <<<'PasswordAuthentication no'
    safewrite --line='^\s*#?MaxSessions\s' --section= sshd_config <<<'MaxSessions 5'
    safewrite --block=limits --before='^Match' sshd_config <<<'MaxAuthTries 2'
    assert_equal "$(sshd_says alice passwordauthentication)" no
    assert_equal "$(sshd_says alice maxsessions) $(sshd_says backup maxsessions)" '5 1'
    assert_equal "$(sshd_says alice maxauthtries)" 2
}

@test "ssh sees a setting that is added under the Host * of Debian's file" {
    cp "$(stock openssh-client etc/ssh/ssh_config)" config
    safewrite --line='^\s*ConnectTimeout' config <<<'ConnectTimeout 7'
    run ssh -G -F config example
    assert_line 'connecttimeout 7'
}

@test "configparser sees a setting in its section of Debian's files for MariaDB and journald" {
    cp "$(stock mariadb-server etc/mysql/mariadb.conf.d/50-server.cnf)" my.cnf
    run -3 safewrite --line='^max_connections' my.cnf <<<'max_connections = 200'
    for section in mysqld mariadb client; do
        safewrite --line='^max_connections\s*=' --section="$section" my.cnf <<<"max_connections = ${#section}"
        assert_equal "$(ini_value my.cnf "$section" max_connections)" "${#section}"
    done
    assert_equal "$(ini_value my.cnf embedded max_connections)" unset

    cp "$(stock systemd etc/systemd/journald.conf)" .
    echo Storage=persistent >>journald.conf
    safewrite --exit-code --line='^#?Storage=' journald.conf <<<Storage=persistent
    safewrite --line='^#?Storage=' journald.conf <<<Storage=volatile
    assert_equal "$(ini_value journald.conf Journal Storage)" volatile
}

@test "random edits give what Ansible gives, and random settings are what configparser reads" {
    run "$BATS_TEST_DIRNAME/peers.py" 1 1000
    assert_success
    assert_output --regexp '^[0-9]{3} lines, [0-9]{3} blocks and 1000 settings agree$'
    echo "# $output" >&3
}

@test "random patterns select the lines that grep -E selects" {
    run "$BATS_TEST_DIRNAME/peers.py" --patterns 1 1000
    assert_success
    assert_output --regexp '^[0-9]{3,} patterns agree$'
}
