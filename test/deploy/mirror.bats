#!/usr/bin/env bats
# --delete
# shellcheck disable=SC2034  # deploy.bash reads the variables.

load deploy

setup() {
    common_setup
    make_mirror
}

@test "the target becomes the source, and a second run changes nothing" {
    run -7 safewrite --json --exit-code "${MIRROR[@]}"
    assert_actions site/{created=created,empty=created,in-place=replaced,link-changed=linked} \
        site/{link-made=linked,replaced=replaced} site/{goes,goes/deep,goes/deep/file}=removed \
        site/{goes/link,removed}=removed
    assert_mirrored
    assert_stat site/replaced %a 640
    run -0 safewrite --exit-code "${MIRROR[@]}"
}

@test "a dry run predicts the same actions, and changes nothing" {
    predicted=$(safewrite --json --dry-run "${MIRROR[@]}" | jq -c '[.path, .action, .file]')
    assert_as_before
    assert_equal "$(safewrite --json "${MIRROR[@]}" | jq -c '[.path, .action, .file]')" "$predicted"
}

@test "a removal alone is a change, with a diff" {
    safewrite "${MIRROR[@]}"
    make_file site/extra
    run -7 safewrite --diff --exit-code "${MIRROR[@]}"
    assert_line -- -old
    mkdir site/extra
    run -7 safewrite --diff --exit-code "${MIRROR[@]}"
    assert_output '# site/extra: directory removed'
    assert_mirrored
}

@test "a failed --verify brings back every inode" {
    run -4 safewrite "${MIRROR[@]}" --verify='test -e site/removed || test -e site/goes/deep/file'
    assert_as_before
}

@test "after a kill, any member leads the whole mirror back" {
    for start in site/{created,removed,link-made,link-changed,empty,goes,goes/link} site; do
        run -137 safewrite "${MIRROR[@]}" --verify='kill -KILL $PPID'
        safewrite -q --recover "$start" site/.safewrite-mirror
        assert_as_before
    done
}

@test "a rerun after a kill removes what the recovery brings back" {
    run -137 safewrite "${MIRROR[@]}" --verify='kill -KILL $PPID'
    run -6 safewrite --dry-run "${MIRROR[@]}"
    run -0 safewrite --json "${MIRROR[@]}"
    assert_output --partial '"code":"recovered"'
    assert_mirrored
}

@test "a sync that fails in that recovery does not pass for one of the mirror's own" {
    run -137 safewrite "${MIRROR[@]}" --verify='kill -KILL $PPID'
    run inject fsync:error=EIO:when=2 -P "$PWD/site/goes" safewrite --json "${MIRROR[@]}"
    assert_failure 1
    assert_output --partial 'cannot sync the end of an interrupted write'
    assert_content site/removed old
    safewrite -q --recover site
}

@test "a directory goes even if the run is killed after its commit" {
    kill_at unlinkat -P deep safewrite "${MIRROR[@]}"
    assert_dir_exists site/goes
    safewrite -q --recover site
    assert_mirrored
}

@test "a source without files is refused, even under --allow-empty" {
    mkdir -p empty/sub
    for option in -C --allow-empty; do
        run safewrite --json "$option" --from=empty --delete site
        assert_error empty_input
    done
    run safewrite --json "${MIRROR[@]}" --exclude='*'
    assert_error empty_input
    run safewrite --json --from=missing --delete site
    assert_error input_failed
    run safewrite --json --from=site.link --delete site
    assert_error usage
    assert_as_before
}

@test "a source inside the target is refused, by whatever name" {
    ln -s site/goes way
    for inside in site site/goes/deep way/deep; do
        run safewrite --from="$inside" --exclude=goes --delete site
        assert_message 2 'would remove its own source'
    done
    assert_as_before
}

@test "so is a link that -L follows into what would go, and a target inside the source" {
    for destination in goes/deep removed; do
        ln -sfn "$WORK/site/$destination" "$SOURCE/way"
        run safewrite -L "${MIRROR[@]}"
        assert_message 2 'would remove its own source'
    done
    assert_as_before
    mkdir -p outer/inner && make_file outer/f
    run safewrite --from=outer --delete outer/inner
    assert_message 2 'needs --exclude=./inner'
    safewrite --from=outer --delete --exclude=./inner outer/inner
}

@test "a source that is a bind mount of a part of the target is refused" {
    require_root
    mkdir bound
    mount --bind site/goes/deep bound
    run safewrite --from=bound --delete site
    assert_message 2 'would remove its own source'
    assert_as_before
}

@test "what is excluded stays, with the directories that hold it" {
    safewrite "${MIRROR[@]}" --exclude=file --exclude='cre*'
    assert_content site/goes/deep/file old
    assert_not_exists site/created
    assert_not_exists site/removed
    assert_equal "$(ls site/goes)" deep
}

@test "a link stays where it stands in for an excluded directory" {
    ln -s ../store site/uploads
    for pattern in uploads/ 'uploads/**'; do
        safewrite "${MIRROR[@]}" --exclude="$pattern"
        assert_equal "$(readlink site/uploads)" ../store
    done
}

@test "under --backup a removed file has a backup, and backups are left alone" {
    make_file site/other~
    safewrite --backup "${MIRROR[@]}"
    run -0 safewrite --backup --exit-code "${MIRROR[@]}"
    assert_equal "$(find site -name '*~' | sort | xargs)" \
        "$(echo site/{goes/deep/file,in-place,other,removed,replaced}~)"
    safewrite "${MIRROR[@]}"
    assert_mirrored
}

@test "special files and hard links go, and a file that recovery has saved stays" {
    mkfifo site/fifo
    ln site/removed site/Removed
    make_file site/.f.safewrite-edited-0123abcd~
    safewrite "${MIRROR[@]}"
    rm site/.f.safewrite-edited-0123abcd~
    assert_mirrored
}

@test "no link below the target is followed" {
    mkdir outside && make_file outside/f
    before=$(inventory outside)
    ln -s ../outside site/to-directory
    ln -s ../outside/f site/created
    safewrite --symlinks=follow "${MIRROR[@]}"
    assert_mirrored
    for fill in 'mkdir "$SOURCE/sub"' 'make_file "$SOURCE/sub/f"'; do
        eval "$fill"
        ln -sfn ../outside site/sub
        run safewrite --symlinks=follow "${MIRROR[@]}"
        assert_message 1 'site/sub is a symbolic link, where .* has a directory'
    done
    assert_equal "$(inventory outside)" "$before"
}

@test "the target itself may be a link, or missing" {
    ln -s site way
    safewrite --from="$SOURCE" --delete way
    assert_mirrored
    safewrite -p --from="$SOURCE" --delete new/site
    SITE=new/site assert_mirrored
    run -1 safewrite --from="$SOURCE" --delete no/site
    run -4 safewrite --from="$SOURCE" --delete fresh --verify=false
    assert_entries new site site.link way
}

@test "another mount is neither entered nor removed" {
    require_root
    mkdir outside site/goes/mounted && make_file outside/f
    mount --bind outside site/goes/mounted
    safewrite "${MIRROR[@]}"
    assert_content outside/f old
    assert_equal "$(ls site/goes)" mounted
}

@test "it covers only its own part, and no target twice" {
    mkdir other && make_file other/extra
    run -2 safewrite "${MIRROR[@]}" --and --from="$SOURCE" --delete ./site/
    run -2 safewrite --from="$SOURCE" --delete new --and --from="$SOURCE" --delete new/.
    run -2 safewrite --keep-going "${MIRROR[@]}"
    safewrite "${MIRROR[@]}" --and --from="$SOURCE" other
    assert_mirrored
    assert_content other/extra old
}

@test "it stays under --beneath and inside --root" {
    mkdir -p top image/site
    run safewrite --json --beneath=top "${MIRROR[@]}"
    assert_error not_beneath
    ln -s /site image/way
    make_file image/site/extra
    safewrite --root=image --from="$SOURCE" --delete /way
    assert_as_before
    SITE=image/site assert_mirrored
}

@test "a name that may not be removed stops the run before anything changes" {
    require_root
    chown -R "$ALICE:$ALICE" site
    chown 0 site/goes/deep
    BEFORE=$(inventory site)
    run as_alice safewrite "${MIRROR[@]}"
    assert_message 1 'site/goes/deep/file: .*nothing was written'
    assert_as_before
}

@test "a file that appears after the listing stays, with its directory" {
    run safewrite --json "${MIRROR[@]}" \
        --validate='echo late | tee site/late >site/goes/deep/late; : "$1"'
    assert_success
    assert_content site/late late
    assert_content site/goes/deep/late late
    assert_equal "$(jq -r 'select(.warnings[0].code == "directory_stays") | .action' <<<"$output")" \
        $'unchanged\nunchanged'
}

@test "another run's working files stay" {
    start_fed writer safewrite site/goes/fresh
    feed new
    make_file site/.safewrite-0123456789abcdef-in~
    safewrite -q "${MIRROR[@]}" --exclude=goes
    end_input
    finish writer
    assert_success
    rm site/.safewrite-0123456789abcdef-in~
}

# swap_at_each_stop CALLS SWAP CHECK: runs the mirror once for each of those calls, with SWAP there.
swap_at_each_stop() {
    local stop stops
    traced -e "trace=$1" safewrite "${MIRROR[@]}"
    stops=$(grep -c "^$1(" "$SCRATCH/trace")
    assert [ "$stops" -gt 3 ]
    for ((stop = 1; stop <= stops; stop++)); do
        echo "after $1 $stop"
        make_mirror
        pause_after "$1:when=$stop" safewrite "${MIRROR[@]}"
        $2
        resume
        $3
    done
}

# bats test_tags=all-only,release-only
@test "a file that takes a listed name at any moment is not lost" {
    swap() {
        echo late >late && mv late site/removed
    }
    check() {
        ((status == 0 || status == 3)) || fail "$output"
        assert_content site/removed late
    }
    for call in linkat renameat; do
        make_mirror
        swap_at_each_stop "$call" swap check
    done
}

@test "a directory that takes a listed name at the last moment keeps it" {
    for option in -C --verify=true; do
        make_mirror
        pause_after renameat -P replaced safewrite -q "${MIRROR[@]}" "$option"
        rm site/removed && mkdir site/removed && make_file site/removed/late
        resume
        assert_failure 3
        assert_content site/removed/late old
    done
}

@test "a file that took a listed name comes back even if the run is killed before it notices" {
    safewrite "${MIRROR[@]}"
    make_file site/extra
    kill_at unlinkat -P "$(flag_of extra)" safewrite -C "${MIRROR[@]}"
    echo late >late && mv late "$(name_for site/extra old)"
    safewrite -q --recover site
    assert_content site/extra late
}

@test "a directory that cannot be removed at once is left to the next run on the first member" {
    run -5 inject unlinkat:error=EIO -P goes safewrite "${MIRROR[@]}"
    safewrite -q --recover site/created
    assert_mirrored
}

# bats test_tags=all-only,release-only
@test "nothing outside goes when a directory is swapped for a link at any moment" {
    swap() {
        rm -rf outside aside && mkdir -p outside/deep && make_file outside/deep/file
        ln -s x outside/link
        before=$(inventory outside)
        [[ ! -e site/goes ]] || mv site/goes aside
        ln -s ../outside site/goes
    }
    check() {
        assert_equal "$(inventory outside)" "$before"
    }
    for call in getdents64 flock renameat; do
        make_mirror
        swap_at_each_stop "$call" swap check
    done
    expect_litter
}

@test "a directory that is moved out and linked back keeps its files" {
    run safewrite "${MIRROR[@]}" \
        --validate='test -L site/goes || { mv site/goes moved && ln -s ../moved site/goes; }; : "$1"'
    assert_failure
    assert_content moved/deep/file old
}

@test "a directory that is swapped for a copy with the same hard links keeps its files" {
    cp -al site/goes copy
    run safewrite "${MIRROR[@]}" \
        --validate='test -e moved || { mv site/goes moved && mv copy site/goes; }; : "$1"'
    assert_failure 3
    assert_content moved/deep/file old
}

# bats test_tags=all-only
@test "random trees end as rsync leaves them, or after a failed --verify as they were" {
    run python3 -B "$BATS_TEST_DIRNAME/random_trees.py"
    assert_success
    echo "# ${lines[-1]}" >&3
}
