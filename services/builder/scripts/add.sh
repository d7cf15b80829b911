# shellcheck shell=dash disable=SC2154
# A Dockerfile's COPY or ADD: copies each item of an input to `destination`. Also takes `user`,
# `owner`, `mode` and `unpack`.

# An existing directory gets the owner and mode of the one that is copied over it.
merge() {
    if is_directory "$1" && [ -d "$2" ]; then
        [ -L "$2" ] || copy_attributes "$1" "$2"
        merge_contents "$1" "$2"
    elif is_directory "$2"; then
        die "cannot replace the directory $2 with a file"
    elif is_directory "$1" && exists "$2"; then
        die "cannot replace the file $2 with a directory"
    else
        rm -f "$2"
        mv "$1" "$2"
    fi
}

merge_contents() {
    local entry
    for entry in "$1"/* "$1"/.[!.]* "$1"/..?*; do
        if exists "$entry"; then merge "$entry" "${2%/}/${entry##*/}"; fi
    done
}

set_mode() { [ -z "$mode" ] || (umask 0 && find "$1" ! -type l -exec chmod -- "$mode" {} +); }

add_file() {
    local target=$destination
    case $target in */ | */.) make_directory "$target" ;; esac
    if [ -d "$target" ]; then
        target=$target/${1##*/}
    elif exists "$items/1" || exists "$items/1.d"; then
        die "there are several sources, so the destination must end with /"
    elif [ -L "$target" ]; then
        target=$(readlink -f "$target" || echo "$target")
    fi
    make_directory "$(dirname "$target")"
    set_mode "$1"
    merge "$1" "$target"
}

find_account "$user"
destination=$(clean_path "$(absolute "$destination")")
find_owner "${owner:-0}"
new_owner=${owner:+$uid:$gid}
items=$(mktemp -d /.berth-XXXXXX)
receive "$items" "$new_owner"

number=0
while exists "$items/$number" || exists "$items/$number.d"; do
    item=$(item_path "$items" $number)
    if [ -d "$item" ]; then
        make_directory "$destination"
        set_mode "$item"
        merge_contents "$item" "$destination"
    elif [ "$unpack" ] && "$archiver" recognize < "$item"; then
        make_directory "$destination"
        "$archiver" unpack "$destination" "$new_owner" < "$item"
    else
        add_file "$item"
    fi
    number=$((number + 1))
done
rm -rf "$items"
