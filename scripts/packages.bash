# The Debian packages that the scripts need, and the means to install them. Source this file.
# shellcheck disable=SC2034  # The lists are read by the scripts that source this.

BUILD_PACKAGES=(
    cmake
    gcc
    libbsd-dev
    libc6-dev
    libxxhash-dev
    make
    nettle-dev
)

VARIANT_PACKAGES=(clang-22 dpkg-dev gcc-multilib m4 musl-tools)

# The linters read the tests too, so they need the tests' headers.
LINT_PACKAGES=(
    black
    clang
    clang-format
    clang-tidy
    libclang-rt-dev
    libseccomp-dev
    mypy
    shellcheck
)

TEST_PACKAGES=(
    acl
    ansible-core
    apache2-bin
    attr
    bash-completion
    bats
    bats-assert
    bats-file
    bats-support
    bindfs
    bsdutils
    btrfs-progs
    curl
    diffutils
    dpkg-dev
    e2fsprogs
    file
    fish
    fuse3
    git
    inotify-tools
    jq
    libcap2-bin
    libfuse3-dev
    lintian
    mandoc
    moreutils
    mount
    nodejs
    openssl
    patch
    procps
    python3
    python3-jsonschema
    python3-junitparser
    rsync
    sqlite3
    strace
    sudo
    util-linux
    xfsprogs
    zsh
)

missing_packages() {
    local package
    for package; do
        [[ $(dpkg-query -W -f '${db:Status-Status}\n' "$package" 2>/dev/null) == installed* ]] ||
            echo "$package"
    done
}

# Installs those of the packages that are missing, reading no input and writing only to stderr.
# Where that is not possible it names them and succeeds: they may be there by other means.
install_packages() {
    if ! command -v apt-get >/dev/null; then
        echo "$0: this needs your system's equivalents of these Debian packages: $*" >&2
        return
    fi

    local missing apt=(env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=300)
    mapfile -t missing < <(missing_packages "$@")
    ((${#missing[@]})) || return 0

    if ((EUID != 0)); then
        if ! command -v sudo >/dev/null || ! sudo true; then
            echo "$0: as root, run: apt-get install ${missing[*]}" >&2
            return
        fi
        apt=(sudo "${apt[@]}")
    fi

    echo "$0: installing ${missing[*]}" >&2
    local log
    # One unreachable source fails the update, yet the others may have all that is needed.
    log=$({
        "${apt[@]}" update || true
        "${apt[@]}" install -y --no-install-recommends "${missing[@]}"
    } </dev/null 2>&1) || {
        echo "$log" >&2
        return 1
    }
}

# unpack_package PACKAGE DIRECTORY: for a server, which an installation would start and enable.
unpack_package() (
    mkdir -p "$2" && cd "$2" || exit
    apt-get -qq download "$1" || { apt-get -qq update; apt-get -qq download "$1"; } || exit
    dpkg-deb --extract "$1"_*.deb . && rm "$1"_*.deb
)
