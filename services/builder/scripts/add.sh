# shellcheck shell=dash disable=SC2154,SC2164
# A Dockerfile's COPY or ADD: copies each item of an input to `destination`. Also takes `user`,
# `owner`, `mode` and `unpack`.

# An existing directory gets the owner and mode of the one that is copied over it.
merge() {
    local entry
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

# chown clears the setuid and setgid bits of files, so they are set again.
change_owner() {
    local bits path
    find "$1" -type f -perm /6000 -exec stat -c '%a %n' {} + > "$tools/setuid"
    chown -hR "$uid:$gid" "$1"
    while read -r bits path; do chmod "$bits" "$path"; done < "$tools/setuid"
}

set_attributes() {
    [ -z "$owner" ] || change_owner "$1"
    [ -z "$mode" ] || (umask 0 && find "$1" ! -type l -exec chmod -- "$mode" {} +)
}

# An archive is known by its content, and not by its name. Sets `compression` to tar's option.
is_archive() {
    case $(head -c 3 "$1" | xxd -p):$1 in
    1f8b*) compression=-z ;;
    425a68:*) compression=-j ;;
    fd377a:*) compression=-J ;;
    28b52f:*.tar.zst | 28b52f:*.tzst) die "cannot unpack ${1##*/}, as it is compressed with zstd" ;;
    *) compression= ;;
    esac
    # A damaged archive still counts, so that unpacking it fails.
    tar -t ${compression:+"$compression"} -f "$1" > "$tools/listing" 2> /dev/null || true
    [ -s "$tools/listing" ]
}

unpack_archive() {
    make_directory "$destination"
    tar -x ${compression:+"$compression"} --numeric-owner -f "$1" -C "$destination"
    [ -z "$owner" ] ||
        (cd "$destination" && sed 's|^|./|' "$tools/listing" | tr '\n' '\0' | xargs -0 chown -h "$uid:$gid")
}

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
    # Two sources that are one file become two files.
    [ "$(stat -c %h "$1")" = 1 ] || { cp -a "$1" "$items/copy" && rm "$1" && mv "$items/copy" "$1"; }
    set_attributes "$1"
    merge "$1" "$target"
}

find_account "$user"
destination=$(clean_path "$(absolute "$destination")")
find_owner "${owner:-0}"
items=$(mktemp -d /.berth-XXXXXX)
receive "$items"

number=0
while exists "$items/$number" || exists "$items/$number.d"; do
    item=$(item_path "$items" $number)
    if [ -d "$item" ]; then
        make_directory "$destination"
        set_attributes "$item"
        merge_contents "$item" "$destination"
    elif [ "$unpack" ] && is_archive "$item"; then
        unpack_archive "$item"
    else
        add_file "$item"
    fi
    number=$((number + 1))
done
rm -rf "$items"
