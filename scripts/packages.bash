# The Debian packages that the scripts need, and the means to install them. Source this file.
# shellcheck disable=SC2034  # The lists are read by the scripts that source this.

# The release of LLVM that both Debian 12 and 13 have. The lint, the sanitizers and coverage use it.
LLVM=19

BUILD_PACKAGES=(
    cmake
    gcc
    libbsd-dev
    libc6-dev
    libjansson-dev
    libpcre2-dev
    libxxhash-dev
    make
    nettle-dev
)

TEST_BUILD_PACKAGES=("${BUILD_PACKAGES[@]}" libcmocka-dev libseccomp-dev)

EVERYDAY_PACKAGES=(
    "${TEST_BUILD_PACKAGES[@]}"
    acl
    attr
    bash-completion
    bats
    bats-assert
    bats-file
    bats-support
    bindfs
    bsdutils
    diffutils
    e2fsprogs
    fish
    fuse3
    inotify-tools
    jq
    libcap2-bin
    mandoc
    moreutils
    mount
    openssl
    patch
    python3
    python3-jsonschema
    python3-junitparser
    sqlite3
    strace
    util-linux
    zsh
)

# What the tests with the tag all-only need besides, and the runs on other file systems.
FURTHER_PACKAGES=(
    ansible-core
    apache2-bin
    btrfs-progs
    crudini
    curl
    debootstrap
    dpkg-dev
    file
    git
    iproute2
    libfuse3-dev
    logrotate
    libwrap0
    lintian
    nodejs
    openssh-client
    openssh-sftp-server
    procps
    rsync
    sshfs
    sudo
    util-linux-extra
    xfsprogs
)

CLANG_PACKAGES=("clang-$LLVM" "libclang-rt-$LLVM-dev")

LINT_PACKAGES=(
    "${TEST_BUILD_PACKAGES[@]}"
    "${CLANG_PACKAGES[@]}"
    black
    "clang-format-$LLVM"
    "clang-tidy-$LLVM"
    mypy
    shellcheck
)

# Whether the builds for musl and for 32 bits can be made here.
has_ports() {
    [[ $(uname -m) == x86_64 ]] && grep -qsx ID=debian /etc/os-release
}

# A pattern, because Debian 12 has clang 22 only in its security archive.
VARIANT_PACKAGES=('?exact-name(clang-22)')
! has_ports || VARIANT_PACKAGES+=(dpkg-dev gcc-multilib m4 musl-tools)

# Prints those of the packages that are not installed. One that is given as a pattern counts only
# if apt knows it.
missing_packages() {
    local installed package name
    installed=$(dpkg-query -W -f '${db:Status-Status} ${Package}\n' | sed -n 's/^installed //p')
    for package; do
        name=${package#*\(} name=${name%\)}
        [[ $'\n'$installed$'\n' != *$'\n'$name$'\n'* ]] || continue
        [[ $package != "$name" && -z $(apt-cache pkgnames "$name") ]] || echo "$name"
    done | sort -u
}

# install_packages PACKAGE...: installs those that are missing. Without root or sudo it lists them
# and fails. It reads no input and writes only to stderr.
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
            echo "$0: packages are missing. Install them as root, and then run this again:" >&2
            echo "    apt-get install --no-install-recommends ${missing[*]}" >&2
            return 1
        fi
        apt=(sudo "${apt[@]}")
    fi

    echo "$0: installing ${missing[*]}" >&2
    local log package
    # A pattern may match only after the update, and is no error if it never does.
    for package; do
        [[ $package != '?'* ]] || missing+=("$package")
    done
    # One unreachable source fails the update, yet the others may have all that is needed.
    log=$({
        "${apt[@]}" update || true
        "${apt[@]}" install -y --no-install-recommends "${missing[@]}"
    } </dev/null 2>&1) || {
        echo "$log" >&2
        return 1
    }
}

# install_for_all_tests [PACKAGE]...
install_for_all_tests() {
    install_packages "${EVERYDAY_PACKAGES[@]}" "${FURTHER_PACKAGES[@]}" "${CLANG_PACKAGES[@]}" "$@" &&
        { ! command -v apt-get >/dev/null || unpack_package libfuse3-dev build/packages/libfuse3-dev; }
}

# unpack_package PACKAGE DIRECTORY: fills DIRECTORY with the package's files, unless that is done.
# It is for a server, which an installation would start and enable, and for examples, which slim
# systems leave out of /usr/share/doc.
unpack_package() (
    [[ ! -d $2 ]] || exit 0
    rm -rf "$2.new" && mkdir -p "$2.new" && cd "$2.new" || exit
    download=(apt-get -qq -o APT::Sandbox::User=root download "$1")
    "${download[@]}" || { apt-get -qq update; "${download[@]}"; } || exit
    dpkg-deb --extract "$1"_*.deb . && rm "$1"_*.deb && cd "$OLDPWD" && mv "$2.new" "$2"
)
