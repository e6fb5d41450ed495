# What the lines of commands.txt can call.

# A filter behind safewrite must not hide its exit status.
set -o pipefail

digest() {
    echo "$1" | sha256sum | cut -d ' ' -f 1
}

alice() {
    setpriv --reuid=4101 --regid=4101 --clear-groups "$@"
}

# fault CALLS:ACTION [STRACE_OPTION]... COMMAND...
fault() {
    strace --quiet=all -o /dev/null -e inject="$1" "${@:2}"
}

# Leaves f a mix, by killing a write in place before it has cut the file to its new length.
interrupt() {
    fault ftruncate:signal=KILL -P f safewrite --strategy=inplace f <<<x
} 2>/dev/null

# Leaves f and g new, by killing the write of that set before it is verified.
interrupt_set() {
    echo old >g
    safewrite --verify='kill -KILL $PPID' --filter f g -- echo new
} 2>/dev/null

# mounted OPTIONS COMMAND...: COMMAND sees f as a mount point with these options.
mounted() {
    unshare --mount sh -c 'mount -n --bind -o "$0" f f && exec "$@"' "$@"
}

# make_accounts ROOT: a user database in ROOT/etc.
make_accounts() {
    mkdir -p "$1/etc"
    printf '%s::/:/bin/sh\n' root:x:0:0 alice:x:4101:4101 bob:x:4102:4102 >"$1/etc/passwd"
    printf '%s\n' root:x:0: alice:x:4101: bob:x:4102: team:x:4200:bob >"$1/etc/group"
}

# safewrite checkperm with the accounts of make_accounts, so that the machine's own play no part.
checkperm() {
    make_accounts "$TMPDIR"
    printf '%s: files\n' passwd group >"$TMPDIR/etc/nsswitch.conf"
    unshare --mount sh -ec 'for file in passwd group nsswitch.conf; do
            mount -n --bind "$TMPDIR/etc/$file" "/etc/$file"
        done
        [ ! -d /run/nscd ] || mount -n -t tmpfs none /run/nscd
        exec safewrite checkperm "$@"' sh "$@"
}

# policy LINE...: checks a policy of these lines.
policy() {
    printf '%s\n' "$@" | checkperm --policy=-
}

# A filter for output that is meant for people, and may be reworded.
prose() {
    [[ $(cat) ]] && echo prose
}

without_version() {
    sed -E 's/[0-9]+\.[0-9]+\.[0-9]+/VERSION/'
}
