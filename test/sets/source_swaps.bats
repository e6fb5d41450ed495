#!/usr/bin/env bats
# Whoever can write the source of --from=DIR changes it after it was listed.

load ../lib/common

setup() {
    common_setup
    make_tree
}

make_tree() {
    mkdir -p source/sub target/sub private
    echo new >source/sub/f
    make_file target/sub/f
}

# Stops at the first lock: the source is listed by then, and not yet read.
pause_after_listing() {
    pause_after flock safewrite --from=source target
}

swap_directory_for_link() {
    mv source/sub aside
    ln -s ../private source/sub
}

assert_refused_as_replaced() {
    assert_message 1 'cannot read source/sub/f: .*replaced since the directory was listed'
    assert_content target/sub/f old
}

@test "a file that is swapped for a link, a FIFO or another file is not read" {
    echo secret >private/f
    for swap in 'ln -s ../../private/f' mkfifo 'cp private/f'; do
        pause_after_listing
        mv source/sub/f aside
        $swap source/sub/f
        resume
        assert_refused_as_replaced
        mv aside source/sub/f
    done
}

@test "a directory that is swapped for a link is not followed, even to a file of the listed number" {
    enter_filesystem ext4
    make_tree
    number=$(stat -c %i source/sub/f)
    pause_after_listing
    rm source/sub/f
    echo secret >private/f
    assert_stat private/f %i "$number"
    swap_directory_for_link
    resume
    assert_refused_as_replaced
}

@test "nothing is opened behind a directory that is swapped for a link" {
    echo secret >private/f
    pause_after_listing
    swap_directory_for_link
    resume
    assert_refused_as_replaced
    refute_call "<$WORK/private"
}

@test "a directory that is swapped for a link before its turn is not listed" {
    pause_after getdents64:when=2 safewrite --from=source target
    swap_directory_for_link
    resume
    assert_message 1 'cannot list source/sub'
    refute_call "<$WORK/private"
    assert_content target/sub/f old
}

@test "a new file that has taken the listed one's number is not read" {
    enter_filesystem ext4
    make_tree
    number=$(stat -c %i source/sub/f)
    pause_after_listing
    rm source/sub/f
    echo other >source/sub/f
    assert_stat source/sub/f %i "$number"
    resume
    assert_refused_as_replaced
}

@test "nor is a new directory that has taken the listed one's number" {
    enter_filesystem ext4
    make_tree
    number=$(stat -c %i source/sub)
    pause_after getdents64:when=2 safewrite --from=source target
    rm -r source/sub
    mkdir source/sub && echo secret >source/sub/f
    assert_stat source/sub %i "$number"
    resume
    assert_message 1 'cannot list source/sub: .*replaced'
    assert_content target/sub/f old
}

@test "a source that is itself swapped for a link is read where it was listed" {
    mkdir private/sub
    echo secret >private/sub/f
    pause_after_listing
    mv source aside
    ln -s private source
    resume
    assert_success
    assert_content target/sub/f new
    refute_call "<$WORK/private"
}

@test "a signal stops the listing" {
    run -143 inject getdents64:signal=TERM safewrite --from=source target
    refute_call "^getdents64.*/source/sub>"
    assert_content target/sub/f old
}

@test "the listing ends where a path grows too long" {
    make_too_deep source
    run safewrite --from=source target
    assert_message 1 'cannot list source/.*: File name too long'
    assert_content target/sub/f old
    rm -r source
}

@test "the source itself may be named through links" {
    ln -s source link
    for name in link link/ ./link/.; do
        echo "$name" >source/sub/f
        safewrite --from="$name" target
        assert_content target/sub/f "$name"
    done
}
