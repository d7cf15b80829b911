# shellcheck shell=bash disable=SC2034
# What E2B's code interpreter SDKs start by default.
# shellcheck source=guest/recipes/templates/base.sh
. "${BASH_SOURCE[0]%/*}/base.sh"
interpreter=${BASH_SOURCE[0]%/*}/../../interpreter
inputs+=("${BASH_SOURCE[0]}" "$interpreter"/*.* "$interpreter"/hooks/*)
description='A code interpreter for Python, JavaScript and bash, with the usual data libraries'
takes='about five minutes'
memory_mib=2048
packages+=(esbuild node-acorn)

customize() {
    local root=$1 home=/opt/berth/interpreter
    customize_base "$root"
    install_python_packages "$root" --requirement "$interpreter/requirements.txt"
    install -D -m 644 -t "$root$home" "$interpreter"/*.*
    install -m 755 -t "$root/etc/berth" "$interpreter"/hooks/*
    # E2B keeps the start script here, and templates with their own start command call it.
    install -D -m 755 "$interpreter/hooks/start" "$root/root/.jupyter/start-up.sh"
    chroot "$root" cc -shared -fPIC -o "$home/reseed.node" "$home/reseed.c"
    chroot "$root" python3 -m compileall -q "$home"
}
