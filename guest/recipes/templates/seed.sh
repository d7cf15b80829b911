# shellcheck shell=bash disable=SC2034
# The default template.
pip_hook=${BASH_SOURCE[0]%/*}/let-pip-upgrade
inputs+=("${BASH_SOURCE[0]}" "$pip_hook")
description='Python, git and curl'
packages=(adduser ca-certificates curl git iproute2 less netbase passwd procps python-is-python3
    python3-pip python3-venv sudo)
# What scripts assume that any Debian has.
packages+=(bzip2 file iputils-ping kmod lsb-release mount nano netcat-openbsd patch psmisc tzdata
    unzip wget xz-utils)
# For repositories that are handed to a sandbox, and for berth ssh.
packages+=(git-lfs openssh-client rsync)

customize() { customize_seed "$1"; }

customize_seed() {
    local root=$1
    chroot "$root" useradd --create-home --shell /bin/bash --groups sudo user
    chmod 755 "$root/home/user"
    echo 'user ALL=(ALL:ALL) NOPASSWD: ALL' > "$root/etc/sudoers.d/user"
    chmod 440 "$root/etc/sudoers.d/user"
    ln -sf ../proc/self/mounts "$root/etc/mtab"

    # The sandbox belongs to its user, so pip installs system-wide without flags or sudo.
    rm -f "$root"/usr/lib/python3*/EXTERNALLY-MANAGED
    printf '[global]\nbreak-system-packages = true\ndisable-pip-version-check = true\nroot-user-action = ignore\n' > "$root/etc/pip.conf"
    chroot "$root" chown -R user:user /usr/local
    install -D -m 755 -t "$root/usr/lib/berth" "$pip_hook"
    echo 'DPkg::Post-Invoke { "/usr/lib/berth/let-pip-upgrade || true"; };' > "$root/etc/apt/apt.conf.d/90let-pip-upgrade"
    chroot "$root" /usr/lib/berth/let-pip-upgrade

    # Runs in each warm VM, to load these programs into the page cache.
    mkdir "$root/etc/berth"
    printf '#!/bin/sh\nbash -lc true\npython3 -c pass\n' > "$root/etc/berth/prime"
    chmod 755 "$root/etc/berth/prime"
}

# install_python_packages ROOT PIP-ARGUMENT...
install_python_packages() {
    local root=$1 wheels=/tmp/wheels
    say "Installing the Python packages"
    # Run the guest's pip with the host's Python, so that it uses the host's package index. Only
    # wheels are fetched, so no package's code runs on the host.
    /usr/bin/python3 -B "$root/usr/lib/python3/dist-packages/pip" download --quiet --only-binary :all: \
        --no-cache-dir --dest "$root$wheels" "${@:2}" >&2
    env -i PATH="$PATH" chroot "$root" sh -c "pip install --quiet --no-index --no-cache-dir $wheels/*" >&2
    rm -r "${root:?}$wheels"
    chroot "$root" chown -R user:user /usr/local
}
