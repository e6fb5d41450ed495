#!/usr/bin/env bats
# Writes under --root: every path, link and name of a user means what it means in the image.

load ../lib/common

# $OUTSIDE and $INSIDE are directories with one path: on the host, and in the image.
setup() {
    common_setup
    OUTSIDE=$WORK/outside INSIDE=$WORK/image$WORK/outside
    mkdir -p image/etc "$OUTSIDE" "$INSIDE"
    echo precious >"$OUTSIDE/f"
    make_file image/etc/f && make_file "$INSIDE/f"
    UNTOUCHED=$(state_of "$OUTSIDE")
}

teardown() {
    local verdict=0
    assert_outside_is_untouched || verdict=1
    common_teardown && return "$verdict"
}

# The time of the directory shows even a file that came and went.
state_of() {
    find "$1" -printf '%p %i %m %U %T@\n' -type f -exec cat {} +
}

assert_outside_is_untouched() {
    assert_equal "$(state_of "$OUTSIDE")" "$UNTOUCHED"
}

in_image() {
    safewrite --json --root=image "$@"
}

@test "an absolute or relative target starts at the root, under each strategy" {
    for strategy in auto atomic inplace rename; do
        run in_image --strategy="$strategy" "$OUTSIDE/f" <<<"$strategy"
        assert_ok action=replaced "path=$OUTSIDE/f"
        assert_content "$INSIDE/f" "$strategy"
        run in_image --strategy="$strategy" "etc/$strategy" <<<new
        assert_ok action=created
        assert_content "image/etc/$strategy" new
    done
    assert_entries image outside
}

@test "the root may be named by a link, with a slash at its end, or be / itself" {
    ln -s image link
    for root in link image/ "$WORK/outside/../image"; do
        safewrite --root="$root" /etc/f <<<"$root"
        assert_content image/etc/f "$root"
    done
    safewrite --root=/ "$WORK/image/etc/f" <<<new
    assert_content image/etc/f new
}

@test "a root that is missing, empty, given twice or no directory writes nothing" {
    for root in missing '' image/etc/f; do
        run safewrite --root="$root" "$OUTSIDE/f" <<<new
        assert_message 2 root
    done
    run in_image --root=/ "$OUTSIDE/f" <<<new
    assert_error usage
}

@test "absolute links lead to the image's file, and stay links" {
    ln -s "$OUTSIDE/f" image/etc/file
    ln -s "$OUTSIDE" image/etc/directory
    ln -s "$OUTSIDE/new" image/etc/dangling
    for target in file directory/f; do
        run in_image --backup "/etc/$target" <<<"$target"
        assert_ok "resolved=$OUTSIDE/f"
        assert_content "$INSIDE/f" "$target"
    done
    assert_content "$INSIDE/f~" file
    in_image /etc/dangling <<<new
    assert_content "$INSIDE/new" new
    assert_link_exists image/etc/file
}

@test "a .. stops at the root, in a target and in a link" {
    mkdir image/outside
    ln -s ../../outside image/etc/link
    for target in ../outside/f /../outside/f etc/../../outside/f etc/link/f \
        etc/link/../../outside/f; do
        in_image "$target" <<<"$target"
        assert_content image/outside/f "$target"
    done
}

@test "the links of a /proc in the image do not lead out" {
    require_root
    mkdir image/proc && mount -t proc proc image/proc
    exec 5<"$OUTSIDE/f"
    for target in "/proc/self/root$OUTSIDE/f" /proc/self/cwd/outside/f /proc/self/fd/5; do
        run in_image "$target" <<<new
        assert_regex "$status" '^[01]$'
        assert_outside_is_untouched
    done
}

@test "the names of descriptors are plain paths in the image, and its devices are refused" {
    require_root
    mkdir image/dev && mknod image/dev/null c 1 3
    run safewrite --root=image /dev/stdout <<<new
    assert_silent_success
    assert_content image/dev/stdout new
    run in_image /dev/null <<<new
    assert_error not_regular
}

@test "a masked unit does not put a regular file in the place of the image's /dev/null" {
    mkdir image/dev && ln -s /dev/null image/etc/masked
    run in_image /etc/masked <<<new
    assert_error not_regular
    assert_output --partial --symlinks=replace
    assert_not_exists image/dev/null
    in_image --symlinks=replace /etc/masked <<<new
    assert_content image/etc/masked new
}

@test "the editing options and --filter read the image's file" {
    ln -s "$OUTSIDE/f" image/etc/link
    in_image --line /etc/link <<<line
    in_image --append /etc/link <<<appended
    in_image --filter --targets-from=<(printf '%s\n' /etc/link "$OUTSIDE/f" etc/f) -- sed 's/^/-/'
    assert_content "$INSIDE/f" -old -line -appended
    assert_content image/etc/f -old
    run safewrite --root=image --diff --dry-run -q etc/link <<<new
    assert_line -- --old
}

@test "--backup-file lies in the image" {
    ln -s "$OUTSIDE" image/etc/link
    for backup in "$OUTSIDE/f" etc/link/f "../../../../../../../..$OUTSIDE/f"; do
        echo "$backup" >image/etc/f
        run in_image --backup-file="$backup" /etc/f <<<new
        assert_ok "backup=$backup"
        assert_content "$INSIDE/f" "$backup"
    done
}

@test "--beneath names a directory of the image" {
    ln -s "$OUTSIDE/f" image/etc/link
    ln -s /etc image/fence
    in_image --beneath=/fence /etc/f <<<new
    in_image --beneath="$OUTSIDE" /etc/link <<<new
    in_image --beneath=.. /etc/link <<<newer
    run in_image --beneath=etc /etc/link <<<refused
    assert_error not_beneath
    run in_image --beneath="$WORK/image" /etc/f <<<refused
    assert_error not_beneath
    assert_content "$INSIDE/f" newer
}

@test "--owner takes its names from the image, and never from the host" {
    require_root
    ln -s "$OUTSIDE/passwd" image/etc/passwd
    echo "daemon:x:$ALICE:$BOB::/:/bin/sh" >"$INSIDE/passwd"
    echo "team:x:$TEAM:" >image/etc/group
    run put --owner=daemon:team --root=image /etc/f <<<new
    assert_ok "file.uid=$ALICE" "file.gid=$TEAM"
    run in_image --owner=daemon: /etc/f <<<new
    assert_ok "file.gid=$BOB"
    for owner in nobody :nogroup; do
        run in_image --owner="$owner" /etc/f <<<newer
        assert_error usage
    done
    rm image/etc/{passwd,group}
    run in_image --owner=12:34 /etc/f <<<new
    assert_ok file.uid=12 file.gid=34
}

@test "--parents makes its directories in the image, and removes them on failure" {
    ln -s "$OUTSIDE" image/etc/link
    in_image --parents /etc/link/a/b/f <<<new
    assert_content "$INSIDE/a/b/f" new
    in_image --parents ../outside/a/f <<<new
    assert_content image/outside/a/f new
    run in_image --parents --verify=false /etc/link/c/d/f <<<new
    assert_error verification_failed
    assert_not_exists "$INSIDE/c"
    run in_image --parents /missing/../../outside/f <<<new
    assert_ok action=created
    assert_outside_is_untouched
}

@test "--from names a file or directory of the host, and its files land in the image" {
    in_image --from="$OUTSIDE/f" /etc/f
    assert_content image/etc/f precious
    mkdir -p tree/{link,sub}
    echo new | tee tree/link/f >tree/sub/f
    ln -s "$OUTSIDE" image/etc/link
    in_image --from=tree --verify='cat "$1/sub/f" >seen' /etc
    assert_content "$INSIDE/f" new
    assert_content seen new
    in_image --from=tree /
    assert_content image/sub/f new
}

@test "each script gets a \$1 that leads to the image's file from the host" {
    ln -s "$OUTSIDE/f" image/etc/link
    for strategy in atomic inplace; do
        run in_image --strategy="$strategy" --validate='cat "$1" >seen; dirname "${1%/*}" >place' \
            --verify='cat "$1" >>seen; false' --on-rollback='cat "$1" >>seen' /etc/link <<<new
        assert_error verification_failed 'warnings=[]'
        assert_content seen new new old
        assert_content place "$INSIDE"
    done
    in_image --parents --dry-run --validate='grep -q new "$1"' /etc/a/b/f <<<new
    in_image --mode=666 --validate='grep -q new "$1"' /etc/f <<<new
}

@test "SAFEWRITE_TARGET is the target as it was given" {
    in_image --filter /etc/f -- printenv SAFEWRITE_TARGET
    assert_content image/etc/f /etc/f
}

@test "--recover finds an interrupted write by its path in the image, or by its directory" {
    ln -s "$OUTSIDE" image/etc/link
    make_versions
    for target in /etc/link/f /etc/link; do
        cat "$OLD" >"$INSIDE/f"
        kill_at ftruncate -P "$INSIDE/f" \
            safewrite --root=image --strategy=inplace /etc/link/f <"$NEW"
        run in_image --recover "$target"
        assert_success
        assert_output --partial '"action":"recovered"'
        cmp "$INSIDE/f" "$OLD"
        assert_no_litter
    done
}

# Leaves /etc/f and $OUTSIDE/f of the image new, but with --verify unfinished.
interrupt_set() {
    run -137 safewrite "$@" --verify='kill -KILL $PPID' -- sed s/old/new/
    assert_content "$INSIDE/f" new
}

assert_set_is_old() {
    assert_content image/etc/f old && assert_content "$INSIDE/f" old && assert_no_litter
}

@test "a set that was interrupted under --root is recovered with or without --root" {
    for strategy in atomic inplace; do
        interrupt_set --strategy="$strategy" --root=image --filter /etc/f "$OUTSIDE/f"
        in_image --recover /etc/f
        assert_set_is_old
        interrupt_set --strategy="$strategy" --root=image --filter /etc/f "$OUTSIDE/f"
        safewrite --recover image/etc/f
        assert_set_is_old
        interrupt_set --strategy="$strategy" --filter image/etc/f "$INSIDE/f"
        in_image --recover "$OUTSIDE/f"
        assert_set_is_old
    done
}

@test "recovery in a copy of an image does not reach into the original" {
    for strategy in atomic inplace; do
        for target in /etc/f "$OUTSIDE/f"; do
            interrupt_set --strategy="$strategy" --root=image --filter /etc/f "$OUTSIDE/f"
            cp -a image copy
            before=$(state_of image)
            run safewrite --root=copy --recover "$target"
            assert_regex "$status" '^[06]$'
            assert_equal "$(state_of image)" "$before"
            rm -r copy
            in_image --recover /etc/f
            assert_set_is_old
        done
    done
}

@test "an undo copy in the state directory is not taken for that of the host's file" {
    require_root
    chown "$ALICE" "$INSIDE/f" "$OUTSIDE/f"
    UNTOUCHED=$(state_of "$OUTSIDE")
    make_versions
    cat "$OLD" >"$INSIDE/f"
    kill_at ftruncate -P "$INSIDE/f" "${AS_ALICE[@]}" safewrite --root=image "$OUTSIDE/f" <"$NEW"
    run as_alice safewrite --json --recover "$OUTSIDE/f"
    assert_ok action=unchanged
    run as_alice safewrite --json --root=image --recover "$OUTSIDE/f"
    assert_fields action=recovered
    cmp "$INSIDE/f" "$OLD"
}

# Keeps exchanging each of two names in the image with a link that points out of it.
swap_links() {
    exec python3 -c '
import ctypes, os, random, sys, time
random.seed(1)
exchange, at_cwd = 2, -100
libc = ctypes.CDLL(None)
os.chdir("image")
open(sys.argv[1], "w").close()
while True:
    for a, b in (b"d", b"absolute"), (b"e/f", b"e/link"), (b"e", b"relative"):
        libc.renameat2(at_cwd, a, at_cwd, b, exchange)
        time.sleep(random.choice([0, 0, 0, 0.001, 0.01]))  # so that some writes get through
' "$SCRATCH/swapping"
}

@test "links that are swapped in all the time never lead a write out of the root" {
    mkdir -p image/{d,e,outside} tree/sub
    make_file image/d/f && make_file image/e/f
    echo new | tee tree/f tree/sub/f >image/etc/f
    ln -s "$OUTSIDE" image/absolute && ln -s ../outside image/relative
    ln -s "$OUTSIDE/f" image/e/link
    start swapper swap_links
    wait_until test -e "$SCRATCH/swapping"
    for round in {1..12}; do
        for words in '/d/f' '--strategy=inplace /e/f' '--backup --line /e/f' '--append /d/f' \
            '--backup-file=/d/f /etc/f' "--parents /d/$round/f" '--from=tree /e' '--mode=600 /e/f' \
            '--verify=false /d/f' '--recover /d'; do
            read -ra arguments <<<"$words"
            safewrite --root=image --symlinks=follow "${arguments[@]}" <<<"$round" || true
        done
    done &>"$SCRATCH/log"
    refute is_gone "$(pid_of swapper)"
    # A name that moves under grep makes it exit 2, whatever it has found.
    stop_background_jobs
    assert_outside_is_untouched
    run -1 grep -r precious image
    # The links were met, and writes did take place.
    assert_file_exists "$INSIDE/f"
    assert [ "$(cat "$INSIDE/f")" != old ]
    expect_litter
}

# bats test_tags=release-only,all-only
@test "a link swapped in after any one system call never leads a write out of the root" {
    reset() {
        rm -rf image/d image/moved && mkdir image/d && make_file image/d/f
    }
    for words in '--strategy=inplace /d/f' '--backup-file=/d/g /d/f' '--parents /d/a/f'; do
        read -ra arguments <<<"$words"
        reset
        traced -e trace=%file safewrite --root=image "${arguments[@]}" <<<new
        points=$(awk -F '(' '{ seen[$1]++ } /"(d|f|g|a)"/ { print $1 ":when=" seen[$1] }' \
            "$SCRATCH/trace")
        assert [ "$(wc -l <<<"$points")" -gt 3 ]
        for point in $points; do
            echo "$words: after $point"
            reset
            pause_after "$point" safewrite --root=image "${arguments[@]}" <<<new
            mv image/d image/moved && ln -s "$OUTSIDE" image/d
            ln -sf "$OUTSIDE/f" image/moved/f
            resume
            assert_regex "$status" '^[013]$'
            assert_outside_is_untouched
        done
    done
}
