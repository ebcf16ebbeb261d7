# shellcheck shell=sh
# Shared by quickstart and test, which source it from the root of the checkout.

say() { printf '==> %s\n' "$*" >&2; }
die() { printf 'Error: %s\n' "$*" >&2; exit 1; }

apt_install() {
    command -v apt-get > /dev/null || die "this host lacks $*; install that, and run this again"
    say "Installing $* with apt-get"
    root=""
    if [ "$(id -u)" != 0 ]; then
        root=sudo
        { command -v sudo > /dev/null && sudo true; } ||
            die "this host lacks $*, and you cannot use sudo; have root run apt-get install $*, and run this again"
    fi
    # A source that is out of reach fails the update, and may not be one that we need.
    complaints=$($root apt-get -qq update 2>&1) || true
    $root env DEBIAN_FRONTEND=noninteractive apt-get -o DPkg::Lock::Timeout=300 install -qq -y \
        --no-install-recommends "$@" > /dev/null || {
        [ -z "$complaints" ] || printf '%s\n' "$complaints" >&2
        return 1
    }
}

find_python() {
    for python in ${PYTHON:-} python3 python3.11 python3.12 python3.13 python3.14; do
        "$python" -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2> /dev/null && return
    done
    die "no Python 3.11 or later was found; install one, or name it in PYTHON"
}

make_venv() {
    if ! .venv/bin/python -m pip --version > /dev/null 2>&1; then
        find_python
        "$python" -c 'import ensurepip' 2> /dev/null || apt_install "$python-venv"
        say "Making the virtual environment .venv"
        "$python" -m venv --clear .venv
    fi
}

# install_package REQUIREMENT [OPTION...]: makes .venv if it is missing, and installs the checkout into it.
install_package() {
    make_venv
    wanted="$1 $PWD $(cat pyproject.toml sind_monitoring/__init__.py | cksum)"
    if ! grep -qsxF "$wanted" .venv/installed; then
        say "Installing sind-monitoring and its Python dependencies into .venv"
        .venv/bin/python -m pip install --quiet --disable-pip-version-check --editable "$@"
        echo "$wanted" > .venv/installed
    fi
    PATH="$PWD/.venv/bin:$PATH"
}

# Where Debian's base image cannot be pulled, sind names what a bootstrap needs, and this script gets it.
build_images() {
    say "Building the images that are missing; the first time takes a few minutes"
    missing=$(python -m scripts.host_packages) || return
    # shellcheck disable=SC2086
    [ -z "$missing" ] || apt_install $missing || return
    sind images build
}
