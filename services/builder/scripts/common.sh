# shellcheck shell=dash disable=SC2034
# The builder puts this before every script except hook.sh. The scripts run as root in a build's
# sandbox, in a BusyBox shell that prefers its own applets. Their arguments are environment
# variables.
set -eu
umask 022
tools=/dev/.berth-build
archiver=$tools/archiver
mounts=/.berth-mounts
mount_log=$tools/mount-log

die() { echo "$*" >&2; exit 1; }
exists() { [ -e "$1" ] || [ -L "$1" ]; }
is_directory() { [ -d "$1" ] && [ ! -L "$1" ]; }
copy_attributes() { chown "$(stat -c %u:%g "$1")" "$2" && chmod "$(stat -c %a "$1")" "$2"; }

# lookup FILE NAME-OR-NUMBER FIELD
lookup() {
    [ ! -f "$1" ] || key=$2 awk -F: -v field="$3" \
        '$1 == ENVIRON["key"] || $3 == ENVIRON["key"] { print $field; exit }' "$1"
}

# number_of FILE NAME-OR-NUMBER KIND
number_of() {
    case $2 in
    root) echo 0 ;;
    '' | *[!0-9]*) lookup "$1" "$2" 3 | grep . || die "there is no $3 '$2'" ;;
    *) echo "$2" ;;
    esac
}

# Sets uid, gid and home from USER or USER:GROUP. An empty argument means the default user.
find_account() {
    local account=${1:-$(lookup /etc/passwd user 1)}
    account=${account:-root}
    uid=$(number_of /etc/passwd "${account%%:*}" user) || exit
    gid=$(lookup /etc/passwd "$uid" 4)
    home=$(lookup /etc/passwd "$uid" 6)
    gid=${gid:-$uid} home=${home:-/}
    case $account in *:?*) gid=$(number_of /etc/group "${account#*:}" group) ;; esac
}

# The same for the owner of files, where a number alone is also the group, and :GROUP is root's.
find_owner() {
    case $1 in :*) set -- "root$1" ;; esac
    find_account "$1"
    case $1 in '' | *[!0-9]*) ;; *) gid=$uid ;; esac
}

absolute() { case $1 in /*) echo "$1" ;; '~' | '~'/*) echo "$home${1#?}" ;; *) echo "$home/$1" ;; esac; }

# Resolves . and .. as text, so that a directory is not made only to be left again.
clean_path() {
    printf '%s\n' "$1" | sed -E -e :again -e 's#/\.?/#/#; s#/\.$#/#' -e 't again' \
        -e 's#(^|/[^/]+)/\.\.(/|$)#/#' -e 't again'
}

# Creates a directory and its missing parents, owned by the account that find_account last found.
make_directory() {
    [ ! -d "$1" ] || return 0
    make_directory "$(dirname "$1")"
    [ -d "$1" ] || { mkdir "$1" && chown "$uid:$gid" "$1"; }
}

# receive DIRECTORY [UID:GID]: unpacks the items of an input, which inputs.h describes.
# shellcheck disable=SC2154
receive() {
    local new_owner=${2:-}
    [ "$input" = sandbox ] || new_owner=${new_owner:-0:0}
    if [ "$input" = heredoc ]; then
        chown "$new_owner" "$tools/heredoc"
        mkdir "$1/0"
        mv "$tools/heredoc" "$1/0/${heredoc_name##*/}"
    else
        "$archiver" unpack "$1" "$new_owner"
    fi
}

# item_path DIRECTORY NUMBER
item_path() {
    if [ -d "$1/$2.d" ]; then echo "$1/$2.d"; else find "$1/$2" -mindepth 1; fi
}

# So that a snapshot does not store deleted files. Not every VMM supports this.
discard_free_blocks() {
    sync
    fstrim / 2> /dev/null || true
}

# /run is in memory. At each boot it is filled from the directory that it hides on the disk, which
# this makes visible as $saved_run until the script exits.
show_saved_run() {
    saved_run=$tools/disk/run
    mkdir -p "$tools/disk"
    mount -o bind / "$tools/disk"
    trap 'umount "$tools/disk"' EXIT
}
