#!/usr/bin/env bats
# Real output against the JSON Schemas: as published, and closed to any key or word they do not list.
# bats file_tags=release-only

load interface

NOT_UTF8=$'caf\xe9'

setup() {
    common_setup
    mkdir "$SCRATCH/seen"
    samples=0
}

# validate SCHEMA_FILE: every sample must follow it.
validate() {
    local files=("$SCRATCH"/seen/*)
    /usr/bin/python3 -W ignore -m jsonschema "${files[@]/#/--instance=}" "$1"
}

# closed COMMAND: prints the name of a schema that allows only what that command's lists.
closed() {
    jq 'walk(if type != "object" then .
        elif .examples then .enum = .examples + [null]
        elif .type and .properties then .additionalProperties = false
        else . end)' "$PROJECT/schema/$1.schema.json" >"$SCRATCH/closed.json"
    echo "$SCRATCH/closed.json"
}

assert_valid() {
    validate "$PROJECT/schema/$1.schema.json"
    validate "$(closed "$1")"
}

keep_output() {
    ((++samples))
    echo "$output" >"$SCRATCH/seen/$samples"
}

# sample COMMAND...: keeps its output, whatever its exit status.
sample() {
    run --separate-stderr "$@"
    keep_output
}

write() {
    sample safewrite --json "$@" <<<new
}

seen() {
    jq -r "$1 // empty" "$SCRATCH"/seen/*
}

assert_every_key_seen() {
    assert_same_lines "$(seen '(.. | objects | keys[])')" \
        "$(jq -r '.. | .properties? // {} | keys[]' "$PROJECT/schema/$1.schema.json")"
}

sample_successes() {
    write f
    write -C f
    write --append f
    write --strategy=inplace --if-match="$(sha256_of <f)" f
    write --dry-run f
    write /dev/null
    ln -s "$NOT_UTF8" "link-$NOT_UTF8"
    make_file "$NOT_UTF8"
    write --backup "link-$NOT_UTF8"
    write --diff f
    sample safewrite --json --diff f <<<"$NOT_UTF8"
    ln -s /dev/null masked
    write --special=write masked
    write --link="$NOT_UTF8" link
    write --remove link
    mkdir -p from to/goes && make_file from/f
    write --from=from --delete to --verify='touch to/goes/late'
    output=$(head -n 1 "$SCRATCH/seen/$samples") && keep_output
    sed -i 1d "$SCRATCH/seen/$((samples - 1))"
}

sample_edits() {
    printf '%s\n' twice twice >lines
    write --line=twice lines
    write --block=b lines
    sample safewrite --json --line lines <<<$'one\ntwo'
    printf 'a\0b' >binary
    write --line binary
    write --min-size=1K lines
    write --must-change --filter lines -- cat
    write --verify=false --on-rollback=false lines
}

# sample_line N COMMAND...: keeps what it prints for one member of its set.
sample_line() {
    run --separate-stderr "${@:2}"
    output=${lines[$1]}
    keep_output
}

sample_sets() {
    mkdir tree
    touch tree/{1..40}
    sample_line 0 safewrite --json --from=f sound --and --must-exist absent <<<new
    sample_line 39 prlimit --nofile=30 safewrite --json --from=tree copy
}

sample_running_script() {
    echo "$GATE" >script.sh
    start shell bash script.sh
    await_gate
    sample safewrite --json --strategy=inplace script.sh <<<"$GATE"
    open_gate
    finish shell
}

sample_other_programs() {
    make_file held
    start holder sh -c 'exec sleep 600 <>held'
    wait_until test "/proc/$(pid_of holder)/fd/0" -ef held
    sample safewrite --json held <<<new
    stop_background_jobs
    # The producer is reaped only afterwards, so that every kernel shows its status.
    sample python3 -c 'import subprocess
producer = subprocess.Popen("seq 1000000; exit 2", shell=True, stdout=subprocess.PIPE)
subprocess.call(["safewrite", "--json", "held"], stdin=producer.stdout)'
}

sample_refusals() {
    local option
    make_file f
    for option in --bogus -n --max-size=1 --validate=false --verify=false --beneath=/dev \
        --backup-file=no/such --{if-match,input-sha256}="$(sha256_of <<<other)"; do
        write "$option" f
    done
    write
    write .
    write no/such
    write --must-exist absent
    write --exec f -- false
    write --strategy=atomic /dev/null
    write --special=write /dev/full
    ln -s loop loop
    write loop
    sample safewrite --json f </dev/null
    sample safewrite --json f <.
    write --exec f -- sh -c 'kill $PPID; sleep 60'
    write --filter f -- sh -c 'echo more >>f; echo new'
    hold_lock f
    write -w 0 f
    release_lock
}

sample_faults() {
    local fault
    for fault in fsync:error={EIO,ENOSPC} fsync:error={EIO,EINVAL}:when=2 flock:error=ENOLCK; do
        sample inject "$fault" safewrite --json f <<<new
    done
    sample inject flock:error=ENOLCK safewrite --json --filter f -- cat
    for fault in {pwrite64,ftruncate}:error=EIO:when=1; do
        sample inject "$fault" -P f safewrite --json --strategy=inplace f <<<x
    done
    pause_after pwrite64 -P f safewrite --json --strategy=inplace f <<<new
    rm f
    resume
    keep_output
}

sample_recoveries() {
    interrupt_write
    write --recover f
    interrupt_write
    echo edited >f
    write --recover f
    write f
    sample inject unlinkat:error=EIO safewrite --json --strategy=inplace f <<<newer
    write --recover f
}

sample_privileges() {
    make_file private 600
    sample as_alice safewrite --json private <<<new
    make_file write-only 622
    sample as_alice safewrite --json write-only <<<new
    make_file setuid 4777
    sample as_alice safewrite --json setuid <<<new
    setcap cap_net_raw+p private
    ln private other-name
    write --strategy=rename private
    mount_filesystem fuse fuse
    write --append fuse/f
}

@test "the successes and refusals of writes follow the schema, and show every key" {
    sample_successes
    sample_refusals
    assert_valid write
    assert_every_key_seen write
}

@test "writes show every action, strategy, error and warning that the schema lists" {
    require_root
    sample_successes
    sample_refusals
    sample_faults
    sample_recoveries
    sample_edits
    sample_sets
    sample_running_script
    sample_other_programs
    sample_privileges
    assert_valid write
    assert_same_lines "$(seen .action)" "$(schema_words write .properties.action)"
    assert_same_lines "$(seen .strategy)" "$(schema_words write .properties.strategy)"
    assert_same_lines "$(seen .error.code)" "$(schema_words write .properties.error.properties.code)"
    assert_same_lines "$(seen '.warnings[].code')" \
        "$(schema_words write .properties.warnings.items.properties.code)"
}

@test "checkperm: every name, code, type and key" {
    require_root
    local needs=read,write,append,exec,run,create,delete,connect,save,sqlite,mkdir,chmod
    local check='."$defs".check.properties'
    interrupt_write
    make_file "$NOT_UTF8" 600
    make_file open 666
    make_directory closed 700
    mkfifo fifo
    python3 -c 'import socket; socket.socket(socket.AF_UNIX).bind("socket")'
    ln -s loop loop
    ln -s open link
    paths=(f "$NOT_UTF8" open closed closed/x fifo socket loop link absent /dev/null /proc/version)
    for user in 0 "$ALICE"; do
        sample safewrite checkperm -u "$user" --need="$needs" --deny="$needs" "${paths[@]}"
    done
    sample safewrite checkperm -u "$ALICE" "${paths[@]}"
    sample safewrite checkperm --type=symlink --owner=0:0 --{,max-,min-}mode=644 --secure "${paths[@]}"
    printf '%s\n' 'closed/* optional' '. recursive' >"policy-$NOT_UTF8"
    sample as_alice safewrite checkperm --all --policy="policy-$NOT_UTF8"
    sample safewrite checkperm --paths-from=/dev/null --policy=/dev/null
    sample safewrite checkperm --label=audit --known-owner --sticky --absent --no-capabilities "${paths[@]}"
    mkdir "mount-$NOT_UTF8"
    mount -t tmpfs -o ro none "mount-$NOT_UTF8"
    sample safewrite checkperm --need=write --deny=read --all-but= "mount-$NOT_UTF8"
    umount "mount-$NOT_UTF8"
    mkdir -p image/etc && install -o "$ALICE" /dev/null image/etc/passwd
    sample safewrite checkperm --root=image /
    mount -t tmpfs -o nr_inodes=1 none image
    sample safewrite checkperm --need=create image/new
    umount image
    start process sleep 600
    start_fed late safewrite checkperm --pid="$(pid_of process)" --paths-from=-
    feed open
    kill "$(pid_of process)"
    finish process
    feed open
    end_input
    finish late
    sample echo "$output"
    safewrite --quiet --recover f

    assert_valid checkperm
    assert_every_key_seen checkperm
    assert_same_lines "$(seen '.checks[].name')" "$(schema_words checkperm "$check.name")"
    assert_same_lines "$(seen '.checks[].code')" "$(schema_words checkperm "$check.code")"
    assert_same_lines "$(seen '.checks[].file.type')" \
        "$(schema_words checkperm "$check.file.properties.type")"
}

@test "checkperm: a line of jsonl is a check" {
    make_file f
    run safewrite checkperm --format=jsonl --need=read,exec,save --mode=0 f absent
    assert_equal "${#lines[@]}" 8
    split -l 1 - "$SCRATCH/seen/" <<<"$output"
    jq '{"$schema", "$defs", "$ref": "#/$defs/check"}' "$(closed checkperm)" >line.json
    validate line.json
}

@test "a new key or code passes the published schema, and fails the closed one" {
    for change in write:'.extra = 1' write:'.error.extra = 1' write:'.error.code = "new"' \
        checkperm:'.checks[0].user.extra = 1' checkperm:'.checks[0].code = "new"'; do
        command=${change%%:*}
        run_command "$command" --json no/such <<<new | jq "${change#*:}" >"$SCRATCH/seen/changed"
        validate "$PROJECT/schema/$command.schema.json"
        run ! validate "$(closed "$command")"
        assert_output --regexp "'(extra|new)'"
    done
}

@test "a missing key or a wrong type fails the published schema" {
    for change in write:'del(.action)' write:'.bytes = "4"' write:'.error = null' \
        checkperm:'del(.checks[0].creatable)' checkperm:'.schema = 2'; do
        command=${change%%:*}
        run_command "$command" --json no/such <<<new | jq "${change#*:}" >"$SCRATCH/seen/changed"
        run ! validate "$PROJECT/schema/$command.schema.json"
        assert_output --regexp 'required property|not of type|should not be valid|was expected'
    done
}
