# shellcheck shell=bash disable=SC2154 # the recipe sets cache, recipes and work
# The SSH server that `berth ssh` runs in a guest. It is the distribution's, with all of its
# libraries, so it works in any image. It is installed neither on the host nor in a template.

# A container image brings its own packages.
ssh_cache=$cache/boot/ssh-packages
[ ! -d "$recipes/../ssh-packages" ] || ssh_cache=$recipes/../ssh-packages

# Prints the server's package and those of its libraries, or nothing if the sources have no server.
ssh_packages() {
    local names=(openssh-server) count=0
    apt-get download --print-uris openssh-server &> /dev/null || return 0
    while [ ${#names[@]} -gt "$count" ]; do
        count=${#names[@]}
        mapfile -t names < <(apt-cache depends --important "${names[@]}" |
            awk '/^[^ ]/ { print } /^  Depends: z?lib/ && $2 !~ /^libpam-/ { print $2 }' | sort -u)
    done
    printf '%s\n' "${names[@]}"
}

download_ssh() {
    local names
    mapfile -t names < <(ssh_packages)
    if [ ${#names[@]} -eq 0 ]; then
        [ -d "$ssh_cache" ]
        return
    fi
    say "Fetching the guests' SSH server"
    mkdir "$work/ssh-download"
    (cd "$work/ssh-download" && apt-get -qq -o APT::Sandbox::User=root download "${names[@]}" >&2) || return
    sync "$work"/ssh-download/*
    [ ! -d "$ssh_cache" ] || mv "$ssh_cache" "$work/ssh-old"
    mv "$work/ssh-download" "$ssh_cache"
}

# install_ssh DIRECTORY: makes what a guest sees as /dev/.berth/modules/ssh.
install_ssh() {
    local tree=$work/ssh-tree file loader
    for file in "$ssh_cache"/*.deb; do dpkg-deb -x "$file" "$tree"; done
    loader=$(find "$tree" -type f -name 'ld-linux*.so.*' -print -quit)
    install -D "$loader" "$1/lib/ld.so"
    install -m 644 "$recipes/../ssh-preload.so" "$1/lib"
    install -m 644 "$recipes/ssh/sshd_config" "$1"
    install "$recipes/ssh/serve" "$1"
    for file in "$tree/usr/sbin/sshd" "$tree"/usr/lib/openssh/sshd-{session,auth}; do
        [ -f "$file" ] || continue
        install -D -t "$1/bin" "$file"
        install "$recipes/ssh/launch" "$1/${file##*/}"
        "$loader" --library-path "$(printf %s: "$tree"{,/usr}/lib/*-linux-gnu)" --list "$file" |
            awk '$2 == "=>" && $1 !~ /ld-linux/ { print $3 }' | xargs install -m 644 -t "$1/lib"
    done
    # These two programs are new in OpenSSH 9.8 and 10.0, and earlier versions refuse the options.
    [ ! -f "$1/sshd-session" ] || echo 'SshdSessionPath /dev/.berth/modules/ssh/sshd-session' >> "$1/sshd_config"
    [ ! -f "$1/sshd-auth" ] || echo 'SshdAuthPath /dev/.berth/modules/ssh/sshd-auth' >> "$1/sshd_config"
}
