#!/usr/bin/env bats
# Audits that once could pass without having looked: globs, lost owners and capabilities.

load checks

make_scripts() {
    mkdir -p scripts/{a/b,.hidden} elsewhere
    touch scripts/{top.sh,a/mid.sh,a/b/deep.sh,a/b/note,.hidden/x.sh} elsewhere/far.sh
    ln -s ../elsewhere scripts/link
    ln -s .. scripts/a/loop
}

@test "** in a policy matches any depth, none included, and follows no link" {
    make_scripts
    run check --policy=- <<<'scripts/**/*.sh min-mode=u+x'
    assert_failure 1
    assert_paths scripts/{top,a/mid,a/b/deep,.hidden/x}.sh
    run check --policy=- <<<'**/**/b/** max-mode=777'
    assert_paths scripts/a/b/{,deep.sh,note}
    run check --policy=- <<<'scripts/**/ type=directory'
    assert_paths scripts/{,a/,a/b/,.hidden/}
    run check --policy=- <<<'scripts/a/** max-mode=777'
    assert_paths scripts/a/{,mid.sh,b,b/deep.sh,b/note}
    (cd elsewhere && run check --policy=- <<<'** max-mode=777' && assert_paths . far.sh)
    run check --policy=- <<<'scripts/**.sh max-mode=777'
    assert_paths scripts/top.sh
    run check --policy=- <<<'scripts/"**"/*.sh max-mode=777'
    assert_check error missing
}

@test "a directory that ** cannot list is an error" {
    require_root
    make_scripts
    chmod 711 scripts/a/b
    run as_alice safewrite checkperm --policy=- <<<'scripts/**/*.sh max-mode=777'
    assert_failure 1
    assert_fields checks.0.name=glob
}

@test "** matches any depth in --include and --exclude" {
    make_scripts
    run check -R --all --max-mode=777 --include='scripts/**/*.sh' .
    assert_paths ./scripts/{top,a/mid,a/b/deep,.hidden/x}.sh
    run check -R --all --max-mode=777 --include='**/a/**/d*' --include='**/elsewhere/**' .
    assert_paths ./scripts/a/b/deep.sh ./elsewhere{,/far.sh}
    run check -R --all --max-mode=777 --exclude='**/b' --exclude='./**/*.sh' --exclude='.hidden/**' scripts
    assert_paths scripts{,/a}
}

@test "an image whose etc/passwd is not root's fails every check, and gets no repair" {
    make_root
    chown -R "$ALICE" image
    run check_image -R --optional --max-mode=ug-s --absent --need=read /
    assert_failure 1
    assert_each '"\(.status) \(.code) \(.repair)"' 'error owners_lost []'{,,}
    assert_json '.checks[0].details | contains("tar -xp")'
    run check_image --format=sh --owner=root /etc/passwd
    refute_line --regexp '^ch'
    assert_line --regexp '^# UNMET: owner: the image has lost'
}

@test "a user namespace that maps one id hides the owners too" {
    require_user_namespaces
    make_root
    chown -R "$ALICE:$ALICE" image
    run as_alice unshare --map-root-user safewrite checkperm --root=image --owner=root /etc/passwd
    assert_check error owners_lost
    run as_alice unshare --map-root-user safewrite checkperm --owner=root image/etc/passwd
    assert_check ok ok
}

@test "--no-capabilities finds them in a tree too, and setcap -r repairs that" {
    require_root
    mkdir d && cp /bin/true d/plain && cp /bin/true d/capable && setcap cap_setuid+ep d/capable
    for more in --max-mode=ug-s --deny=write\ --all-but=; do
        read -ra options <<<"$more"
        run check -R --no-capabilities "${options[@]}" d
        assert_check error mismatch name=no-capabilities path=d/capable
    done
    assert_repair 'setcap -r ./d/capable'
    run as_alice safewrite checkperm --policy=- <<<'d/* no-capabilities'
    assert_each .code mismatch ok

    check --format=sh --no-capabilities --owner="$ALICE" d/capable >mend.sh || true
    run -1 grep UNMET mend.sh
    sh mend.sh
    run check --no-capabilities --owner="$ALICE" d/capable
    assert_success
}

# bats test_tags=release-only
@test "capabilities that cannot be read are an error" {
    require_root
    make_file f
    run without_proc safewrite checkperm --no-capabilities f
    assert_check error uncertain
}

@test "a glob on the command line under --root is said to have checked nothing" {
    make_root
    run check_image --absent '/etc/pass*'
    assert_each .code ok nothing_checked
    assert_json '.checks[1].details | contains("--policy")'
    run check_image --policy=- <<<'/etc/key* absent'
    assert_check ok ok
    run check --absent 'key*'
    assert_check ok ok
}

# bats test_tags=all-only,release-only
@test "an audit of a real Debian finds what was planted, and fails if it was unpacked without root" {
    require_root
    local mirror suite
    # shellcheck disable=SC2016  # apt expands these.
    read -r mirror suite < <(apt-get indextargets --format '$(REPO_URI) $(RELEASE)' \
        'Created-By: Packages' 'Component: main' 'Label: Debian' | grep -E ' [a-z]+$')
    enter_filesystem ext4 1G
    debootstrap --variant=minbase --foreign "$suite" image "$mirror" >"$SCRATCH/log" || fail "$(tail "$SCRATCH/log")"
    install -m 644 image/usr/share/base-passwd/passwd.master image/etc/passwd
    install -m 644 image/usr/share/base-passwd/group.master image/etc/group
    cat >policy <<END
/ label=setuid recursive only-type=file max-mode=ug-s $(cd image && find . -type f -perm /6000 -printf 'exclude=%p ')
/ label=capability recursive no-capabilities
/ label=writable recursive only-type=file max-mode=o-w
/ label=orphan recursive known-owner
END
    run check_image --policy=policy --strict --require-match
    assert_success
    assert_json '.summary.ok > 10000'

    cp image/bin/true image/usr/lib/.a && chmod 4755 image/usr/lib/.a
    setcap cap_setuid+ep image/usr/bin/env
    chmod 666 image/etc/issue
    chown 4242 image/etc/debian_version
    run check_image --policy=policy
    assert_each '"\(.label) \(.path)"' 'setuid /usr/lib/.a' 'capability /usr/bin/env' \
        'writable /etc/issue' 'orphan /etc/debian_version'

    make_directory copy 755 "$ALICE:$ALICE"
    tar -c --xattrs --exclude=./dev --exclude=./var/cache -C image . | as_alice tar -x -C copy
    assert_equal "$(find copy -type f -perm /6002)" ''
    run check --root=copy --policy=policy
    assert_failure 1
    assert_each .code owners_lost{,,,}
}
