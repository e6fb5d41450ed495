#!/usr/bin/env bats
# The needs `run` and `connect`. viewpoints.py holds them against execve and connect.

load checks

# make_script PATH TEXT, with the escapes of printf.
make_script() {
    printf %b "$2" >"$1"
    chmod 755 "$1"
}

assert_details() {
    assert_json '.checks[0].details | contains($text)' --arg text "$1"
}

@test "a socket that anyone can write fails a denial of write, and meets the need" {
    make_socket s 666
    run check_alice --deny=read,write,connect s
    assert_each .code ok allowed allowed
    run check_alice --need=write,connect s
    assert_each .details "uid $ALICE can connect to s"{,}
}

@test "connect takes write permission, and a socket" {
    make_socket s 755
    make_file f 666
    run check_alice --need=connect s
    assert_denied EACCES mode_other s
    run check_alice --need=connect f
    assert_denied ECONNREFUSED wrong_type f
}

@test "a script with a missing interpreter can be executed, but not run" {
    make_script s '#!/no/such/shell\n'
    run check --need=exec,run s /bin/sh
    assert_each .code ok denied ok ok
    run check --need=run s
    assert_check error denied errno=ENOENT blockers.0.rule=interpreter blockers.0.path=/no/such/shell
}

@test "a carriage return at the end of the #! line is named, wherever it would land" {
    for line in /bin/sh '/usr/bin/env sh' '/bin/sh -e'; do
        make_script s "#!$line\r\nexit 0\r\n"
        if env ./s 2>/dev/null; then fail "it runs"; fi
        run check --need=run s
        assert_check error denied blockers.0.rule=interpreter
        assert_details 'carriage return'
    done
}

@test "a file that the kernel cannot start says why" {
    local text cause
    while IFS='|' read -r text cause; do
        make_script s "$text"
        run check --need=run s
        assert_denied ENOEXEC interpreter s
        assert_details "$cause"
    done <<EOF
echo hello\n|does not start with #!
\xef\xbb\xbf#!/bin/sh\n|byte order mark
\xff\xfe#\x00!\x00|UTF-16
#!  \n|names no interpreter
#!/$(printf 'x%.0s' {1..300})\n|too long
\x7fELF\x02\x01\x01\0\0\0\0\0\0\0\0\0\x02\0|damaged
\x7fELF\x02\x01\x01\0\0\0\0\0\0\0\0\0\x01\0|not a program
EOF
}

@test "a refused interpreter is a blocker, and its fix lets the script run" {
    require_root
    install -m 700 /bin/sh shell
    make_script s "#!$WORK/shell\nexit 0\n"
    run check_alice --need=run s
    assert_denied EACCES interpreter shell
    assert_fields checks.0.blockers.1.rule=mode_other
    apply_fix
    as_alice ./s
}

@test "the loader of a 32-bit big-endian program is looked for in the image" {
    make_root
    python3 -c 'import struct, sys
header = b"\x7fELF\1\2\1" + bytes(9) + struct.pack(">2H5I6H", 2, 8, 1, 0, 52, 0, 0, 52, 32, 1, 0, 0, 0)
sys.stdout.buffer.write(header + struct.pack(">8I", 3, 84, 0, 0, 13, 13, 4, 1) + b"/lib/ld.so.1\0")' >image/program
    chmod 755 image/program
    run check_image --need=run /program
    assert_check error denied blockers.0.path=/lib/ld.so.1
    install -D image/program image/lib/ld.so.1
    run check_image --need=run /program
    assert_check ok ok
}

@test "a program that the caller cannot read is uncertain" {
    require_root
    install -m 711 /bin/sh shell
    run as_alice safewrite checkperm --need=run shell
    assert_check warn uncertain
}
