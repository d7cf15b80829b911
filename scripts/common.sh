# shellcheck shell=bash
# Shared by the scripts here, which all work from the top of the checkout.
set -euo pipefail
umask 022
cd "$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")/.." || exit
export PATH=$PATH:/usr/sbin:/sbin

cache=${BERTH_CACHE:-/var/cache/berth}

step() { printf '==> %s\n' "$*" >&2; }
die() { echo "$*" >&2; exit 1; }

require_root() {
    [ "$(id -u)" = 0 ] || die "This installs packages and starts VMs, which needs root; run sudo $0"
}

# Runs a command as whoever owns the checkout, so that what it writes there stays theirs.
as_owner() {
    local owner
    owner=$(stat -c %U .)
    if [ "$owner" = root ] || [ "$owner" = UNKNOWN ] || [ "$(id -u)" != 0 ]; then "$@"; else runuser -u "$owner" -- "$@"; fi
}

# Shows a command's output only if it fails.
quietly() {
    local output
    output=$("$@" 2>&1) || { echo "$output" >&2; return 1; }
}

# concurrently COMMAND COMMAND: runs both in subshells, waits for both, and fails if either does.
# Unlike a background job, a pipeline is reached by Ctrl-C. Nothing goes through the pipe.
concurrently() { "$1" >&2 | "$2"; }

# Runs a command in a network namespace that has only loopback.
without_route_out() { unshare --net sh -c 'busybox ip link set lo up && exec "$@"' sh "$@"; }

# build DIRECTORY [CMAKE OPTION...]
build() {
    [ -f "$1/build.ninja" ] || [ -f "$1/Makefile" ] || quietly as_owner cmake -G Ninja -B "$@"
    quietly as_owner cmake --build "$1"
}

# python_environment REQUIREMENTS: prints a directory that has those packages, and makes it if it is missing.
python_environment() {
    local environment
    environment=$cache/tests/python-$(sha256sum < "$1" | cut -c1-16)
    if [ ! -f "$environment/complete" ]; then
        step "Installing the Python packages of $1"
        /usr/bin/python3 -m venv --clear "$environment" &&
            quietly "$environment/bin/pip" install --requirement "$1" &&
            touch "$environment/complete" || return
    fi
    echo "$environment"
}

# node_environment PACKAGE.JSON: the same for npm's packages.
node_environment() {
    local environment
    environment=$cache/tests/node-$(sha256sum < "$1" | cut -c1-16)
    if [ ! -f "$environment/complete" ]; then
        step "Installing the npm packages of $1"
        install -D -m 644 "$1" "$environment/package.json" &&
            quietly npm install --prefix "$environment" --ignore-scripts --no-audit --no-fund &&
            touch "$environment/complete" || return
    fi
    echo "$environment"
}

# Puts the tests' Python packages on PATH.
use_test_environment() {
    local environment
    environment=$(python_environment tests/requirements.txt)
    PATH=$environment/bin:$PATH
}

# Whether a guest really runs under KVM. This one has no disk, so it panics at once and QEMU ends.
kvm_works() {
    local image
    [ -c /dev/kvm ] || return 1
    image=$(build/share/berth/recipes/boot "$cache")
    timeout --signal=KILL --foreground 5 "qemu-system-$(uname -m)" -nodefaults -no-user-config -no-reboot \
        -display none -machine microvm -accel kvm -cpu host -m 256 -kernel "$cache/boot/$image/vmlinux" \
        -append 'panic=-1 reboot=t' &> /dev/null
}

# Puts SeaweedFS on PATH. Debian packages no S3 server, so it comes from conda-forge.
use_s3_server() {
    local prefix=$cache/tests/seaweedfs
    PATH=$PATH:$prefix/bin
    if command -v weed > /dev/null; then return; fi
    if ! command -v micromamba > /dev/null; then
        echo "The tests of S3 and of clusters will fail: they need SeaweedFS's weed on PATH, or micromamba to install it." >&2
        return
    fi
    step "Installing SeaweedFS, the tests' S3 server"
    quietly micromamba create --yes --prefix "$prefix" --override-channels --channel conda-forge seaweedfs ||
        die "SeaweedFS could not be installed"
}

# debian_sources SUITE: the host's Debian archives, with that release in place of its own.
debian_sources() {
    # shellcheck disable=SC2016
    apt-get indextargets --format '$(REPO_URI) $(CODENAME)' 'Created-By: Packages' 'Origin: Debian' |
        sed -E "s/^(\S+) [a-z]+(\S*)$/deb \1 $1\2 main/" | sort -u
}
