# Running commands as other users and with fewer privileges. No account has to exist.

export ALICE=4101 BOB=4102 TEAM=4200

require_root() {
    [[ $TEST_PRIVILEGED == true ]] || skip "needs root, with the right to mount"
}

# The kernel refuses them in a chroot, and some systems refuse them to all but root.
require_user_namespaces() {
    require_root
    as_bob unshare --map-root-user true 2>/dev/null || skip "needs user namespaces"
}

# as_user UID GROUPS COMMAND...: GROUPS are the supplementary ones, comma-separated or empty.
as_user() {
    local groups=--clear-groups
    [[ -z $2 ]] || groups=--groups=$2
    setpriv --reuid="$1" --regid="$1" "$groups" "${@:3}"
}

as_alice() {
    as_user "$ALICE" '' "$@"
}

as_bob() {
    as_user "$BOB" '' "$@"
}

as_bob_in_team() {
    as_user "$BOB" "$TEAM" "$@"
}

# without_capabilities chown,fowner COMMAND...
without_capabilities() {
    setpriv --bounding-set="-${1//,/,-}" "${@:2}"
}

with_umask() (
    umask "$1"
    "${@:2}"
)
