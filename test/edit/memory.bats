#!/usr/bin/env bats
# Writes under a limit on memory. The sanitizers cannot start under one.
# bats file_tags=release-only

load ../lib/common
load edits

# with_memory KIB COMMAND...
with_memory() (
    ulimit -v "$1"
    exec "${@:2}"
)

# The least limit, in KiB, under which the program is loaded at all. The runtime that counts
# coverage complains, but goes on, a little below that.
least_memory() {
    local limit=1000
    until [[ $(with_memory "$limit" safewrite --version 2>&1) == "$(safewrite --version)" ]]; do
        ((limit += 100, limit < 100000)) || return
    done
    echo "$limit"
}

@test "--line and --block edit a file of 100 MB in 16 MiB of memory" {
    big() {
        yes 'a line of fifty bytes, which no edit is to touch.' | head -n 2000000
    }
    { echo x=1 && big && echo y=1; } >f
    with_memory 16384 safewrite --line='^y=' f <<<y=2
    with_memory 16384 safewrite --line='^x=' --strategy=inplace f <<<x=22
    with_memory 16384 safewrite --block=b f <<<1
    with_memory 16384 safewrite --line='^z=' --section= --after='^a ' f <<<z=1
    { echo x=22 && big && printf 'z=1\ny=2\n# BEGIN b\n1\n# END b\n'; } | cmp - f
    big | with_memory 16384 safewrite --block=b g
    assert_stat g %s 100000018
}

@test "a line that does not fit in memory gives a message and status 1" {
    head -c 15M /dev/zero | tr '\0' x | tee "$SCRATCH/old" >f
    run with_memory 16384 safewrite --line f <<<new
    assert_message 1 'out of memory'
    cmp f "$SCRATCH/old"
}

@test "a pattern that runs out of memory is not taken for one that matches nothing" {
    { printf x= && head -c 3M /dev/zero | tr '\0' 1 && echo x; } | tee "$SCRATCH/old" >f
    run with_memory 16384 safewrite --line='^(x)=(1|2)*\1$' f <<<x=2
    assert_message 1 'out of memory'
    cmp f "$SCRATCH/old"
}

@test "a diff or a list of targets that does not fit in memory gives a message and status 1" {
    make_file f
    run with_memory 16384 safewrite --recover --targets-from=<(seq 1000000)
    assert_message 1 'out of memory'
    run with_memory 16384 safewrite --filter \
        --targets-from=<(head -c 50M /dev/zero | tr '\0' x) -- cat
    assert_message 1 'out of memory'
    mkdir bin && printf '#!/bin/sh\nexec yes\n' >bin/diff && chmod +x bin/diff
    PATH=$WORK/bin:$PATH run with_memory 16384 safewrite --diff f <<<new
    assert_message 1 'out of memory'
    assert_content f old
    assert_entries f bin
}

@test "under any limit on memory a set ends new, or old with status 1, or with status 6" {
    make_versions 1500000 1200000
    least=$(least_memory) refusals=0
    for strategy in atomic inplace; do
        for ((limit = least; ; limit += 100)); do
            cat "$OLD" >f && cat "$OLD" >g
            run with_memory "$limit" safewrite --strategy="$strategy" --from="$NEW" f \
                --and g < <(cat "$NEW")
            ((status != 0)) || break
            assert_regex "$limit: $status $output" ': [16] safewrite: .*memory'
            ((status == 6)) || cmp f "$OLD"
            ((status == 6)) || cmp g "$OLD"
            safewrite -q --recover f g
            cmp f g
            refusals=$((refusals + 1))
        done
        cmp f "$NEW"
        cmp g "$NEW"
    done
    assert [ "$refusals" -gt 0 ]
}

@test "running out of memory once a target has been touched gives a message and status 6" {
    make_versions 1500000 1200000
    cp f g
    # The script takes the memory away, and the rollback that it then asks for needs a buffer.
    # These settings keep malloc from having one in reserve.
    MALLOC_MMAP_THRESHOLD_=65536 MALLOC_TOP_PAD_=0 run safewrite --strategy=inplace --verify='prlimit --pid=$PPID --as=1; false' \
        --from="$NEW" f --and --from="$NEW" g
    assert_message 6 'out of memory'
    safewrite -q --recover f
    cmp f "$OLD"
    cmp g "$OLD"
}
