# The fields of an undo copy, and the copies that earlier releases wrote.
# shellcheck disable=SC2034  # The tests read the fields.

UNDO_SAMPLES=${BASH_SOURCE[0]%/*}/samples

# Offsets and widths, from docs/undo-format.md.
VERSION=(16 4) KIND=(20 4) INODE=(24 8) BORN=(32 8) GENERATION=(44 4) OLD_SIZE=(48 8)
OLD_MODE=(64 4) OLD_UID=(68 4) OLD_GID=(72 4) NEW_UID=(80 4) NEW_GID=(84 4)

# adopt SAMPLE: makes it the undo copy of f, which holds the old content. Sets $COPY.
adopt() {
    make_versions 3000 5000
    bind_sample "$UNDO_SAMPLES/$1"
}

# bind_sample FILE: makes it the undo copy of f as that is. Sets $COPY.
bind_sample() {
    COPY=.safewrite-undo-$(stat -c %i f)
    install -m 600 "$1" "$COPY"
    set-undo-field "$COPY" "${INODE[@]}" "$(stat -c %i f)" "${BORN[@]}" 0 "${GENERATION[@]}" 0 \
        "${OLD_UID[@]}" "$EUID" "${NEW_UID[@]}" "$EUID" \
        "${OLD_GID[@]}" "$(id -g)" "${NEW_GID[@]}" "$(id -g)"
}
