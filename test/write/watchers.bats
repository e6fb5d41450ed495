#!/usr/bin/env bats
# What a watch on the directory sees under the target's name.

load ../lib/common

# watch_write ARG...: sets $events to those that `safewrite ARG... f` causes, repeats folded.
watch_write() {
    start watcher inotifywait -m --format '%f %e' -e modify,close_write,moved_to,create,delete .
    wait_until grep -qs established "$SCRATCH/watcher.output"
    run safewrite "$@" f
    mkdir end && rmdir end
    wait_until grep -q '^end DELETE' "$SCRATCH/watcher.output"
    events=$(awk '$1 == "f" && !($2 == "MODIFY" && last == $2) { print last = $2 }' \
        "$SCRATCH/watcher.output" | xargs)
    stop_background_jobs
    rm "$SCRATCH/watcher.output"
}

@test "an atomic write is one MOVED_TO, for a new file too" {
    for option in --no-clobber --strategy=auto --backup --validate='grep -q new' --verify=true --no-sync; do
        watch_write "$option" <<<new
        assert_success
        assert_equal "$events" MOVED_TO
    done
}

@test "a write in place is MODIFY and one CLOSE_WRITE" {
    make_file f
    for option in --strategy=auto --append --backup --verify=true; do
        watch_write "$option" --strategy=inplace <<<"new $option"
        assert_success
        assert_equal "$events" 'MODIFY CLOSE_WRITE,CLOSE'
    done
}

@test "a skipped or refused write is not seen" {
    make_file f
    other=$(sha256_of <<<other)
    for strategy in atomic inplace; do
        for option in -C --if-missing -n --dry-run --validate=false --max-size=1 \
            "--if-match=$other" "--input-sha256=$other"; do
            watch_write --strategy="$strategy" "$option" <<<old
            assert_regex "$status" '^[034]$'
            assert_equal "$option: $events" "$option: "
        done
    done
}

@test "empty input, appending nothing and --recover with nothing to do are not seen" {
    make_file f
    for option in --strategy=inplace --append --recover; do
        watch_write "$option" </dev/null
        assert_regex "$status" '^[04]$'
        assert_equal "$option: $events" "$option: "
    done
}
