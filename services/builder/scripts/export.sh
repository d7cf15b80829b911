# shellcheck shell=dash disable=SC2154,SC2164
# Packs what `paths`, which has a glob on each line, matches on this stage's disk into the input
# `archive`. With `parents`, a match keeps its path, or the part of it after /./. Matches are
# mounted instead of copied, which also leaves out the file systems below them.
items=$tools/items
number=0

# matches DIRECTORY PATTERN. Unlike the shell's, these wildcards match a leading dot.
matches() {
    local first=${2%%/*} rest=${2#*/} found
    if [ -z "$2" ]; then
        ! exists "$1/" && ! exists "$1" || echo "${1:-/}"
        return
    fi
    case $first in
    '' | .) matches "$1" "$rest" ;;
    *[*?[\\]*)
        find "$1/" -mindepth 1 -maxdepth 1 -name "$first" ! -name '.berth-*' 2> /dev/null | sort |
            while IFS= read -r found; do matches "$1/${found##*/}" "$rest"; done
        ;;
    *) matches "$1/$first" "$rest" ;;
    esac
}

show() {
    mkdir -p "${2%/*}"
    if [ -d "$1" ]; then mkdir -p "$2"; else : > "$2"; fi
    mount -o bind "$1" "$2"
}

# Makes `root` followed by the path into the next item, with the directories that lead to it.
show_with_parents() {
    local item=$items/$number.d parent=${2%/*}
    mkdir -p "$item$parent"
    if [ -L "$1$2" ]; then cp -a "$1$2" "$item$2"; else show "$1$2" "$item$2"; fi
    while [ "$parent" ]; do
        copy_attributes "$1$parent/" "$item$parent"
        parent=${parent%/*}
    done
}

# Leaves out what belongs to the running system, and to the builder.
show_root() {
    local entry
    mkdir "$1"
    for entry in /* /.[!.]*; do
        case $entry in /dev | /proc | /run | /sys | /lost+found | /.berth-*) continue ;; esac
        if [ -L "$entry" ]; then cp -a "$entry" "$1"; elif [ -e "$entry" ]; then show "$entry" "$1$entry"; fi
    done
    [ ! -d "$1/etc/berth" ] || mount -t tmpfs -o mode=755 tmpfs "$1/etc/berth"
}

add_item() {
    local real
    if [ "$parents" ]; then
        show_with_parents "$1" "${2#"$1"}"
    else
        real=$(realpath "$2")
        if [ "$real" = / ]; then
            show_root "$items/$number.d"
        elif [ -d "$real" ]; then
            show "$real" "$items/$number.d"
        else
            show "$real" "$items/$number/${2##*/}"
        fi
    fi
    number=$((number + 1))
}

mkdir -p "$items"
echo "$paths" > "$tools/paths"
while IFS= read -r pattern; do
    case $parents:$pattern in ?*:*/./*) pivot=${pattern%%/./*} ;; *) pivot= ;; esac
    rest=${pattern#"$pivot"} before=$number
    matches "" "$pivot/" > "$tools/roots"
    while IFS= read -r root; do
        matches "${root%/}" "$rest/" > "$tools/matches"
        while IFS= read -r match; do add_item "${root%/}" "$match"; done < "$tools/matches"
    done < "$tools/roots"
    [ $number = $before ] || continue
    case $pattern in *[*?[]*) echo "Nothing matches $pattern" ;; *) die "the stage has no $pattern" ;; esac
done < "$tools/paths"
cd "$items"
find . -type l ! \( -user 0 -group 0 \) -exec stat -c '%u:%g %n' {} + > link-owners
tar -c -f "$archive" .
