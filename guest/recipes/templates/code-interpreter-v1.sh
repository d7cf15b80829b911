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

install_python_packages() {
    local root=$1 wheels=/tmp/wheels
    say "Installing the Python packages"
    # Run the guest's pip with the host's Python, so that it uses the host's package index. Only
    # wheels are fetched, so no package's code runs on the host.
    /usr/bin/python3 -B "$root/usr/lib/python3/dist-packages/pip" download --quiet --only-binary :all: \
        --no-cache-dir --dest "$root$wheels" --requirement "$interpreter/requirements.txt" >&2
    env -i PATH="$PATH" chroot "$root" sh -c "pip install --quiet --no-index --no-cache-dir $wheels/*" >&2
    rm -r "${root:?}$wheels"
    chroot "$root" chown -R user:user /usr/local
}

customize() {
    local root=$1 home=/opt/berth/interpreter
    customize_base "$root"
    install_python_packages "$root"
    install -D -m 644 -t "$root$home" "$interpreter"/*.*
    install -m 755 -t "$root/etc/berth" "$interpreter"/hooks/*
    # E2B keeps the start script here, and templates with their own start command call it.
    install -D -m 755 "$interpreter/hooks/start" "$root/root/.jupyter/start-up.sh"
    chroot "$root" cc -shared -fPIC -o "$home/reseed.node" "$home/reseed.c"
    chroot "$root" python3 -m compileall -q "$home"
}
