# shellcheck shell=dash disable=SC2154
# Makes the mount number `index` of a step, of a `type`, at `target`. A bind mount shows an input, a
# cache is known by `id`, and a secret is the file `secret`. Also takes `user`, `read_only`, `size`,
# `mode` and `owner`. Notes what unmount.sh must undo.

make_mount_point() {
    ! exists "$1" || return 0
    make_mount_point "$(dirname "$1")" directory
    ! exists "$1" || return 0
    if [ "$2" = directory ]; then mkdir "$1"; else : > "$1"; fi
    echo "$1" >> "$tools/mount-points"
}

find_account "$user"
target=$(absolute "$target")
mkdir -p "$mounts"
case $type in
bind)
    mkdir "$mounts/bind-$index"
    receive "$mounts/bind-$index"
    source=$(item_path "$mounts/bind-$index" 0)
    ;;
cache)
    source=$mounts/cache-$(echo "${id:-${target%/}} $mode $owner" | sha256sum | cut -c 1-32)
    [ -d "$source" ] || { mkdir -m "${mode:-755}" "$source" && chown "$owner" "$source"; }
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
echo "$target" >> "$tools/mounted"
[ -z "$read_only" ] || mount -o remount,bind,ro "$target" "$target"
