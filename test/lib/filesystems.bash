# Real file systems, for root in the private mount namespace that run-bats makes.

GUEST_TOOLS=${BASH_SOURCE[0]%/*}/../guest

# needs_guest KIND: whether it is one that only test/guest can mount.
needs_guest() {
    [[ $1 == nfs[34] || $1 == cifs || $1 == cifs-nobrl || $1 == vfat || $1 == 9p ]]
}

# make_image KIND IMAGE SIZE. The least SIZE is 8M for ext4, 128M for btrfs and 300M for xfs.
make_image() {
    truncate -s "$3" "$2"
    case $1 in
    ext4) mkfs.ext4 -q -b 4096 -I 256 -m 0 -E lazy_journal_init=1 "$2" ;;
    *) "mkfs.$1" -q "$2" >/dev/null ;;
    esac
}

# mount_filesystem KIND DIRECTORY [SIZE]
# KIND is ext4, xfs, btrfs, tmpfs, ramfs, overlay, overlay-rootless (in a user namespace), fuse (no
# chmod, chown, xattrs or O_TMPFILE), bindfs, sshfs, fuse-writeback (libfuse's passthrough_ll, with
# a write-back cache), or one of the guest's.
# Sets $BACKING to what lies behind the mount: an image, or a directory.
mount_filesystem() {
    local kind=$1 directory=$2 size=${3:-300M}
    BACKING=$(mktemp -u "$SCRATCH/$kind.XXXXXX")
    mkdir -p "$directory"
    if needs_guest "$kind"; then
        BACKING=/run/served/${BACKING##*/}
        mount_again "$kind" "$directory"
        return
    fi
    case $kind in
    tmpfs | ramfs)
        mount -t "$kind" -o "size=$size,mode=755" "$kind" "$directory"
        ;;
    overlay | overlay-rootless)
        local layers=$BACKING
        # A user namespace cannot mount a disk.
        mount_filesystem "$([[ $kind == overlay ]] && echo ext4 || echo tmpfs)" "$layers" "$size"
        BACKING=$layers
        mkdir "$layers"/{lower,upper,work}
        mount_again "$kind" "$directory"
        ;;
    fuse)
        mkdir "$BACKING"
        bindfs --chmod-deny --chown-deny --chgrp-deny --xattr-none "$BACKING" "$directory" 3>&-
        ;;
    bindfs | fuse-writeback | sshfs)
        mkdir "$BACKING"
        mount_again "$kind" "$directory"
        ;;
    *)
        make_image "$kind" "$BACKING" "$size"
        mount_again "$kind" "$directory"
        ;;
    esac
}

# mount_again KIND DIRECTORY: mounts what $BACKING holds, with empty caches. The guest's kinds
# also take $MOUNT_OPTIONS.
mount_again() {
    if needs_guest "$1"; then
        "$GUEST_TOOLS/mount" "$1" "$2" "${MOUNT_OPTIONS:-}" "${BACKING##*/}"
    elif [[ $1 == bindfs ]]; then
        bindfs "$BACKING" "$2"
    elif [[ $1 == fuse-writeback ]]; then
        passthrough_ll -o "writeback,xattr,source=$BACKING" "$2"
    elif [[ $1 == sshfs ]]; then
        # The server is a child of the client, with no ssh and no socket of the network between.
        printf '#!/bin/sh\nexec /usr/lib/openssh/sftp-server\n' | install /dev/stdin "$BACKING.ssh"
        sshfs -o "ssh_command=$BACKING.ssh" "local:$BACKING" "$2"
    elif [[ $1 == overlay* ]]; then
        local options=lowerdir=$BACKING/lower,upperdir=$BACKING/upper,workdir=$BACKING/work
        [[ $1 == overlay ]] || options+=,userxattr
        mount -t overlay -o "$options" overlay "$2"
    else
        mount -o loop "$BACKING" "$2"
    fi 3>&- 4>&-
}

# enter_filesystem KIND [SIZE]: makes a fresh file system the current directory, and $WORK.
enter_filesystem() {
    require_root
    WORK=$(mktemp -u "$SANDBOX/$1.XXXXXX")
    mount_filesystem "$1" "$WORK" "${@:2}"
    cd "$WORK" || return
}

# bind_mount SOURCE TARGET [ro]
bind_mount() {
    mount --bind -o "${3:-rw}" "$1" "$2"
}

# Writes to the file `filler` until the current file system takes no more.
fill_filesystem() {
    local size
    for size in 16777216 1048576 65536 4096; do
        while fallocate -o "$(stat -c %s filler 2>/dev/null || echo 0)" -l "$size" filler; do
            :
        done 2>/dev/null
        sync -f .
    done
    cat /dev/zero >>filler 2>/dev/null || true
    sync -f .
}

# copy_image COPY: of $BACKING, which is mounted at $WORK, as a power cut would leave it. Fails if the
# file system wrote in the background meanwhile, which would tear the copy.
copy_image() {
    local counters before in_flight
    counters=/sys/dev/block/$(mountpoint -x "$(findmnt -no SOURCE "$WORK")")/stat
    before=$(cat "$counters")
    read -r _ _ _ _ _ _ _ _ in_flight _ <<<"$before"
    cp --sparse=always "$BACKING" "$1"
    [[ $in_flight == 0 && $(cat "$counters") == "$before" ]]
}

unmount_below() {
    local mountpoint
    [[ $TEST_PRIVILEGED == true && $(</proc/self/mounts) == *" $1/"* ]] || return 0
    awk -v prefix="$1/" 'index($2, prefix) == 1 { print $2 }' /proc/self/mounts | sort -r |
        while read -r mountpoint; do
            umount --lazy "$mountpoint" || true
        done
}

# without_proc COMMAND...: as in a bare container. The sanitizers cannot run like this.
without_proc() {
    unshare --mount sh -c 'mount -t tmpfs none /proc && exec "$@"' sh "$@"
}

# with_protections SYMLINKS REGULAR COMMAND...: shows COMMAND these settings. The kernel keeps its
# own, so this tests the model against the documentation, not against real attempts.
with_protections() {
    echo "$1" >"$SCRATCH/symlinks"
    echo "$2" | tee "$SCRATCH/regular" >"$SCRATCH/fifos"
    unshare --mount sh -ec 'for name in symlinks regular fifos; do
            mount --bind "$SCRATCH/$name" "/proc/sys/fs/protected_$name"
        done; exec "$@"' sh "${@:3}"
}
