#!/usr/bin/env bats
# Evidence belongs to the tree that it lies in, and a copy never acts on its original.

load ../lib/common
load crash

@test "a copy of a torn file fails checkperm, and recovers by itself" {
    mkdir p && cp "$OLD" p/f && tear p/f
    for copy in 'cp -a' 'cp -r'; do
        $copy p q
        run -1 safewrite checkperm -R q
        safewrite -q --recover q
        assert_old q/f
        assert_torn p/f
        rm -r q
    done
    safewrite -q --recover p/f
}

@test "no run in a copy of a set changes the original" {
    split_set p
    before=$(contents p)
    for way in --recover --recover=force --recover=discard --from="$NEW"; do
        for member in a/x b/z; do
            cp -a p q
            safewrite -q "$way" "q/$member"
            assert_equal "$(contents p)" "$before"
            assert_equal "$(find q -name '.safewrite*')" ''
            rm -r q
        done
    done
    safewrite -q --recover p
    assert_old p/a/x p/b/y
}

@test "a copy of only a part of a set is refused, even once the original has been recovered" {
    split_set p
    before=$(contents p/a && contents p/b)
    for part in a b; do
        cp -a "p/$part" p/copy
        run -6 safewrite --recover p/copy
        run -6 safewrite --recover=force p/copy
        safewrite -q --recover=discard p/copy
        assert_equal "$(contents p/a && contents p/b)" "$before"
        rm -r p/copy
    done
    cp -a p/b p/copy
    safewrite -q --recover p/a/x
    run -6 safewrite --append p/copy/y <"$NEW"
    assert_old p/copy/.safewrite-*-old~
    rm -r p/copy
}

@test "a copy does not touch the backups that the original has in a directory outside it" {
    mkdir p backups && cp "$OLD" p/f && echo earlier >backups/f
    run -137 safewrite "$KILL" --backup-file=backups/f p/f <"$NEW"
    before=$(contents backups)
    cp -a p q
    safewrite -q --recover q
    assert_equal "$(contents backups)" "$before"
    safewrite -q --recover p
    assert_old p/f q/f
    assert_content backups/f earlier
}

@test "a set that was moved to another file system goes back" {
    require_root
    split_set p
    mount_filesystem tmpfs other 8M
    mv p other
    safewrite -q --recover other/p/b/z
    assert_old other/p/{a/x,b/y,b/z}
}

@test "a copy of a file whose undo copy is in a state directory reads that, and leaves it" {
    require_root
    mkdir p && cp "$OLD" p/f && chown "$ALICE" p/f
    tear p/f "${AS_ALICE[@]}"
    cp -a p q
    as_alice safewrite -q --recover q/f
    assert_old q/f
    as_alice safewrite -q --recover p/f
    assert_old p/f
}

@test "a set in place on an overlay is recovered after its files were copied up" {
    require_root
    mount_filesystem tmpfs layers 8M
    mkdir layers/{lower,upper,work} m
    cp "$OLD" layers/lower/a && cp "$OLD" layers/lower/b
    mount -t overlay -o lowerdir=layers/lower,upperdir=layers/upper,workdir=layers/work overlay m
    kill_at ftruncate safewrite --strategy=inplace --from="$NEW" m/a --and --from="$NEW" m/b
    safewrite -q --recover m/b
    assert_old m/a m/b
}

@test "a file on a rootless overlay is recovered after a restart" {
    require_user_namespaces
    mkdir lower upper work m && cp "$OLD" lower/f
    inside() {
        unshare --map-root-user --mount sh -c 'mount -t overlay \
            -o userxattr,lowerdir=lower,upperdir=upper,workdir=work overlay m && exec "$@"' sh "$@"
    }
    run inside strace -o /dev/null -e inject=ftruncate:signal=KILL \
        safewrite --strategy=inplace --from="$NEW" m/f
    assert_torn upper/f
    inside safewrite -q --recover m/f
    assert_old upper/f
}

# bats test_tags=all-only
@test "a write to a snapshot does not use up the undo copy of the original in a state directory" {
    enter_filesystem btrfs
    btrfs -q subvolume create v && cp "$OLD" v/f && btrfs -q subvolume snapshot v s
    touch one two && bind_mount v/f one && bind_mount s/f two
    tear one
    safewrite --line two <<<x=1
    safewrite -q --recover one
    assert_old one
}
