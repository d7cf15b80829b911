# shellcheck shell=dash disable=SC2154
# Copies `source`, from the tar archive on standard input, to `destination`. A file becomes
# `destination`, or goes into it if that is a directory. For a directory, its contents are copied.
# Also takes `user`, `owner` and `mode`.

# An existing directory keeps its owner and mode, and a link to a directory is followed.
merge() {
    local entry
    if [ -d "$1" ] && [ ! -L "$1" ] && [ -d "$2" ]; then
        for entry in "$1"/* "$1"/.[!.]* "$1"/..?*; do
            if exists "$entry"; then merge "$entry" "$2/${entry##*/}"; fi
        done
    elif [ -d "$2" ] && [ ! -L "$2" ]; then
        die "cannot replace the directory $2 with a file"
    else
        if exists "$2"; then rm "$2"; fi
        mv "$1" "$2"
    fi
}

find_account "$user"
destination=$(absolute "$destination")
[ -z "$owner" ] || find_account "$owner"

unpacked=$(mktemp -d /.berth-XXXXXX)
magic=$(dd bs=1 count=2 2> /dev/null | xxd -p)
if [ "$magic" = 1f8b ]; then compression=-z; else compression=; fi
{ echo "$magic" | xxd -r -p && cat; } | tar -x -m -o $compression -C "$unpacked"

exists "$unpacked/$source" || die "the context has no $source"
chown -hR "$uid:$gid" "$unpacked"
[ -z "$mode" ] || find "$unpacked" ! -type l -exec chmod "$mode" {} +
if [ -d "$unpacked/$source" ] && [ ! -L "$unpacked/$source" ]; then
    make_directory "$destination"
else
    case $destination in */ | */.) make_directory "$destination" ;; esac
    [ ! -d "$destination" ] || destination=$destination/${source##*/}
    make_directory "$(dirname "$destination")"
fi
merge "$unpacked/$source" "$destination"
rm -rf "$unpacked"
