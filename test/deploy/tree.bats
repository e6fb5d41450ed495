#!/usr/bin/env bats
# Links, directories, modes and exclusions under --from=DIR, and descriptors under --from.

load deploy

setup() {
    common_setup
    mkdir -p source/sub
    echo new >source/sub/f
}

@test "links and empty directories are copied, over a link or a regular file" {
    mkdir -p out/sub source/empty/deeper
    ln -s sub/f source/over-file && make_file out/over-file
    ln -s /nowhere source/over-link && ln -s sub out/over-link
    ln -s ../sub/../sub/f source/sub/up
    safewrite --from=source out
    assert_equal "$(listing out)" "$(listing source)"
    run -0 safewrite --exit-code --from=source out
}

@test "an empty directory alone is a change, and goes again if that is rejected" {
    safewrite --from=source out
    mkdir -m 750 source/empty
    run -4 safewrite -C --from=source out --verify='test ! -d out/empty'
    assert_not_exists out/empty
    run -7 safewrite --json --exit-code --from=source out
    assert_members '[.path, .action, .directory, .file.mode] | join(" ")' \
        'out/empty created true 0750' 'out/sub/f unchanged  0644'
}

@test "a relative link that leads out of the source is refused, with a hint to -L" {
    ln -s . source/here
    for text in .. ../x sub/../../x ../source/sub/f here/../x; do
        ln -sfn "$text" source/link
        run safewrite --from=source out
        assert_message 1 'source/link .* may lead out .*hint: -L'
    done
    assert_not_exists out
    run -1 safewrite --keep-going --from=source out
    assert [ ! -L out/link ]
    assert_link out/here .
}

@test "the copy of another user's absolute link stays theirs, so that no later write trusts it" {
    require_root
    make_file secret 600
    ln -s "$WORK/secret" source/link
    chown -h "$ALICE" source/link
    safewrite --from=source out
    assert_stat out/link %u "$ALICE"
    rm source/link && echo planted >source/link
    run -1 safewrite --from=source out
    assert_content secret old
}

@test "another user cannot lead a link out by way of one that an earlier run has copied" {
    require_root
    make_file secret 600
    mkdir -p out/a source/a/up
    ln -s .. out/a/up
    ln -s ./../secret source/a/up/x
    run safewrite --from=source out
    assert_message 1 'out/a/up is a symbolic link'
    rm source/a/up/x
    ln -s a/up/../secret source/x && chown -h "$ALICE" source/x
    safewrite --from=source out
    run -1 safewrite out/x <<<planted
    assert_content secret old
}

@test "-L copies what links lead to, in the source or outside it" {
    mkdir outside && make_file outside/g 600
    ln -s ../outside source/directory
    ln -s sub/f source/file
    safewrite -L --from=source out
    assert_equal "$(find out -type l)" ''
    diff -r source out
    assert_stat out/directory/g %a 600
}

@test "-L refuses a loop, a dangling link and a special file, unless they are excluded" {
    mkfifo fifo
    for pair in link=symlink_refused ..=symlink_refused .=symlink_refused missing=input_failed; do
        ln -sfn "${pair%=*}" source/sub/link
        run safewrite --json -L --from=source out
        assert_error "${pair#*=}"
    done
    ln -sfn ../../fifo source/sub/link
    run -1 safewrite -L --from=source out
    assert_not_exists out
    safewrite -L --exclude=link --from=source out
    assert_content out/sub/f new
}

@test "-L follows links under the policy on links" {
    require_root
    make_file secret 600
    ln -s ../secret source/link
    run safewrite --json -L --symlinks=refuse --from=source out
    assert_error symlink_refused
    chown -h "$ALICE" source/link
    run safewrite --json -L --from=source out
    assert_error symlink_refused
    assert_not_exists out
    safewrite -L --symlinks=follow --from=source out
    assert_content out/link old
}

@test "-L fails if a link is switched after the listing" {
    make_file public && make_file secret 600
    ln -s ../public source/link
    pause_after mkdirat safewrite --json -L --from=source out
    ln -sfn ../secret source/link
    resume
    assert_outcomes 1 input_failed aborted
    assert_not_exists out
}

@test "a Kubernetes ConfigMap is a source" {
    mkdir -p map/..2026_01_01.123/conf
    echo a >map/..2026_01_01.123/app.ini
    echo b >map/..2026_01_01.123/conf/b.ini
    ln -s ..2026_01_01.123 map/..data
    ln -s ..data/app.ini ..data/conf map
    safewrite -L --exclude='..*' --delete --from=map out
    assert_equal "$(listing out)" "$(listing map/..data/)"
}

@test "certbot's live directory is a source, and the key stays private" {
    mkdir -p {archive,live}/site
    echo key >archive/site/privkey2.pem && chmod 600 archive/site/privkey2.pem
    echo chain >archive/site/fullchain2.pem
    ln -s ../../archive/site/privkey2.pem live/site/privkey.pem
    ln -s ../../archive/site/fullchain2.pem live/site/fullchain.pem
    run -1 safewrite --from=live/site out
    safewrite -L --from=live/site out
    assert_content out/privkey.pem key
    assert_stat out/privkey.pem '%F %a' 'regular file 600'
    assert_content out/fullchain.pem chain
}

@test "--exclude takes names, paths and directories, as checkperm does" {
    mkdir -p source/{.git,cache,sub/cache,sub/build}
    touch source/{.git/x,a.swp,sub/b.swp,cache/x,sub/cache/x,build}
    safewrite --from=source --exclude=.git --exclude='*.swp' --exclude=./cache --exclude=build/ out
    assert_equal "$(find out -mindepth 1 -printf '%P\n' | sort | xargs)" \
        'build sub sub/cache sub/cache/x sub/f'
    for arguments in '--exclude=/x --from=source' '--exclude= --from=source' --exclude=x \
        '--exclude=x --from=source/sub/f'; do
        # shellcheck disable=SC2086
        run -2 safewrite $arguments other </dev/null
    done
}

@test "--mode=source gives existing files the mode that a new one would get" {
    echo new | tee source/run >source/key
    chmod 4777 source/run && chmod 600 source/key
    mkdir out && cp source/run source/key out && chmod 644 out/*
    safewrite -C --from=source out
    assert_stat out/run %a 644
    run -7 with_umask 022 safewrite --exit-code --mode=source --from=source out
    assert_equal "$(stat -c %a out/run out/key | xargs)" '755 600'
    run -0 with_umask 022 safewrite --exit-code --mode=source --from=source out
    safewrite --mode=source --from=source/key out/run
    assert_stat out/run %a 600
    run -2 safewrite --mode=source out/run <<<new
    run -2 safewrite --mode=source --from=<(echo new) out/run
}

@test "the copy of a read-only tree can be updated with --force" {
    make_home_file
    chmod -R a-w source
    as_alice safewrite --from=source out
    assert_equal "$(stat -c %a out/sub out/sub/f | xargs)" '755 444'
    echo newer >source/sub/f
    as_alice safewrite --force --from=source out
    assert_content out/sub/f newer
}

@test "a file where the target has a directory, or the reverse, is refused before anything changes" {
    make_file source/a
    for option in -C --delete; do
        for obstacle in 'mkdir -p out/sub/f' 'touch out/sub' 'mkdir source/e; touch out/e' \
            'ln -s a source/l; mkdir out/l'; do
            rm -rf out source/{e,l} && mkdir out && make_file out/a && make_file out/extra
            eval "$obstacle"
            before=$(inventory out)
            run safewrite "$option" --from=source out
            assert_message 1 '(is a directory|is a regular file, where source has a directory)'
            assert_equal "$(inventory out)" "$before"
        done
    done
}

@test "a tree may be 256 deep, and a deeper one is refused" {
    deepest=source$(printf '/d%.0s' {1..256})
    mkdir -p "$deepest" && make_file "$deepest/f"
    safewrite --from=source out
    assert_content "out${deepest#source}/f" old
    mkdir "$deepest/d"
    run safewrite --from=source other
    assert_message 1 'more than 256 deep'
    assert_not_exists other
}

@test "a list that could never fit is refused before its end" {
    run bash -c 'ulimit -n 1000; yes name | safewrite --json --filter --targets-from=- -- cat'
    assert_error too_many_files
}

@test "--from=/dev/fd/N reads the descriptor itself, and a new file gets the usual mode" {
    printf 'skipped\nnew\n' >private && chmod 600 private
    { read -r _ && safewrite --from=/dev/stdin a; } <private
    assert_content a new
    assert_stat a %a 644
    python3 -c 'import socket, subprocess, sys
ours, theirs = socket.socketpair()
ours.sendall(b"new\n")
ours.close()
command = ["safewrite", f"--from=/dev/fd/{theirs.fileno()}", "b"]
sys.exit(subprocess.call(command, pass_fds=[theirs.fileno()]))'
    assert_content b new
}

@test "a descriptor that is closed, or that two parts would share, is refused" {
    run -1 bash -c 'safewrite --from=source out --and --from=/dev/fd/3 a 3<&-'
    run -2 safewrite --from=/dev/stdin a --and --allow-empty b <<<new
    assert_entries source
}
