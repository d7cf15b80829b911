# shellcheck shell=dash disable=SC2154
# Makes the mount number `index` of a step, of a `type`, at `target`. A bind mount shows an input. A
# cache is known by `id`, and starts with an input if `content` describes one. A secret is the file
# `secret`. Also takes `user`, `read_only`, `size`, `mode` and `owner`. Adds what unmount.sh must
# undo to $mount_log.

make_mount_point() {
    ! exists "$1" || return 0
    make_mount_point "$(dirname "$1")" directory
    ! exists "$1" || return 0
    if [ "$2" = directory ]; then mkdir "$1"; else : > "$1"; fi
    echo "created $1" >> "$mount_log"
}

# Prints the path of the input's first item.
receive_item() {
    mkdir "$mounts/input-$index" && receive "$mounts/input-$index" && item_path "$mounts/input-$index" 0
}

create_cache() {
    if [ "$content" ]; then
        item=$(receive_item)
        mv "$item" "$1"
    else
        mkdir -m "${mode:-755}" "$1"
        chown "$owner" "$1"
    fi
}

find_account "$user"
target=$(absolute "$target")
mkdir -p "$mounts"
case $type in
bind) source=$(receive_item) ;;
cache)
    source=$mounts/cache-$(echo "${id:-${target%/}} $mode $owner $content" | sha256sum | cut -c 1-32)
    exists "$source" || create_cache "$source"
    ;;
secret)
    source=$secret
    chown "$owner" "$source"
    chmod "${mode:-400}" "$source"
    ;;
tmpfs) source=$mounts ;;
esac

if [ -d "$source" ]; then make_mount_point "$target" directory; else make_mount_point "$target" file; fi
target=$(realpath "$target")
[ "$target" != / ] || die "cannot mount on /"
if [ "$type" = tmpfs ]; then
    mount -t tmpfs -o "nosuid${size:+,size=${size%%[iIbB]*}}" tmpfs "$target"
else
    mount -o bind "$source" "$target"
fi
echo "mounted $target" >> "$mount_log"
[ -z "$read_only" ] || mount -o remount,bind,ro "$target" "$target"
