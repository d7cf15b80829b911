# shellcheck shell=bash disable=SC2034
# The default template, booted by systemd.
# shellcheck source=guest/recipes/templates/seed.sh
. "${BASH_SOURCE[0]%/*}/seed.sh"
inputs+=("${BASH_SOURCE[0]}")
description='Python, git and curl, with systemd'
packages+=(dbus libpam-systemd systemd systemd-sysv udev)

customize() { customize_systemd "$1"; }

customize_systemd() {
    customize_seed "$1"
    touch "$1/etc/berth/systemd"
    chroot "$1" usermod --append --groups adm,systemd-journal user
    # This starts the user's own systemd at boot, which a login would otherwise do.
    install -D -m 644 /dev/null "$1/var/lib/systemd/linger/user"
}
