# shellcheck shell=bash disable=SC2034,SC2154
# Docker Engine, which systemd has started by the time that a sandbox is handed out.
# shellcheck source=guest/recipes/templates/systemd.sh
. "${BASH_SOURCE[0]%/*}/systemd.sh"
compose_plugin=${BASH_SOURCE[0]%/*}/docker-compose-plugin
inputs+=("${BASH_SOURCE[0]}" "$compose_plugin")
description='Docker Engine, BuildKit and Compose'
takes='a few minutes'
memory_mib=2048 disk_mib=20480
packages+=(docker.io iptables)
case $distribution/$suite in
debian/bookworm) packages+=(docker-compose) ;;
debian/*) packages+=(docker-buildx docker-cli docker-compose) ;;
*) packages+=(docker-buildx docker-compose-v2) ;;
esac

customize() {
    local root=$1
    customize_systemd "$root"
    chroot "$root" usermod --append --groups docker user
    echo 'docker ps' >> "$root/etc/berth/prime"
    # Debian 12's Docker uses BuildKit only when asked to, and its Compose is a separate command.
    if [ "$suite" = bookworm ]; then
        mkdir -p "$root/etc/docker"
        echo '{"features": {"buildkit": true}}' > "$root/etc/docker/daemon.json"
        install -D -m 755 "$compose_plugin" "$root/usr/libexec/docker/cli-plugins/docker-compose"
    fi
}
