#!/usr/bin/env bats
# What a C library or a 32-bit word could change. all.cmake runs this on those builds too.

load ../lib/common

IN_2040=2222222222.123456789

# A file of 5 GiB that is a hole but for its last line.
make_huge_file() {
    truncate --size=5G f
    echo old >>f
}

@test "a rollback and a backup keep an mtime in 2040" {
    for strategy in atomic inplace; do
        make_file f
        touch --date="@$IN_2040" f
        run safewrite --strategy="$strategy" --verify=false f <<<new
        assert_failure 4
        assert_stat f %.9Y "$IN_2040"
        safewrite --strategy="$strategy" --backup f <<<new
        assert_stat f~ %.9Y "$IN_2040"
    done
}

@test "an append lands beyond 4 GiB, and its rollback cuts the file there" {
    make_huge_file
    safewrite --append f <<<new
    run safewrite --append --verify=false f <<<rejected
    assert_failure 4
    assert_stat f %s $((5 * 2 ** 30 + 8))
    assert_equal "$(tail -c 8 f)" $'old\nnew'
}

@test "the JSON names an error as the kernel's headers do" {
    make_file f
    for errno in EIO ENOSPC EDQUOT EREMOTEIO EUCLEAN EHWPOISON; do
        run inject "fsync:error=$errno:when=1" safewrite --json f <<<new
        assert_fields "error.errno=$errno"
    done
}

@test "a message escapes control characters and bad bytes, and keeps other UTF-8" {
    run safewrite $'\x01\a\b\t\n\v\f\r\x1b\x7f\x80\xc2\x9b\xff é/f' <<<new
    assert_failure
    assert_output --partial '\001\a\b\t\n\v\f\r\033\177\200\302\233\377 é/f'
}

@test "checkperm answers for a user although it cannot read /etc/group" {
    require_root
    make_file group 600
    make_file f 644
    bind_mount group /etc/group
    run as_alice timeout 60 safewrite checkperm --user=root --need=read f
    umount /etc/group
    assert_fields status=ok
}
