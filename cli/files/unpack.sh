# shellcheck shell=dash
# unpack TO NAME: runs in a guest, and puts the archive on standard input at the path TO. It is
# unpacked into a directory NAME first, so a copy that is cut short or does not fit changes nothing.
# This must work with both BusyBox's tools and GNU's. The archive has, in this order:
#
#   new         the file or tree, in which every directory is writable
#   times.tar   the tree's directories again, if it has any, for their times
#   mode-OCTAL  the directories that have each mode, with a NUL after each
#   complete    an empty file
#
# Exits with 3 if it has changed something and then failed.
case $1 in /*) to=$1 ;; *) to=$PWD/$1 ;; esac
[ ! -e "$to" ] || to=$(readlink -f "$to")

if [ -d "$to" ] && [ -w "$to" ]; then
    place=$to
else
    place=$(dirname "$to")
    mkdir -p "$place" || exit 1
fi
# A file may be writable in a directory that is not.
in_place=
if [ -f "$to" ] && [ -w "$to" ] && [ ! -w "$place" ]; then in_place=yes place=/tmp; fi
if [ ! -w "$place" ]; then
    echo "$to: Permission denied" >&2
    exit 1
fi

stage=$place/$2
mkdir -m 700 "$stage" || exit 1
trap 'rm -rf "$stage"' EXIT

# If berth is killed, the input never ends. So tar is ended once it has read nothing for a minute.
exec 3<&0
(umask 0 && exec tar -xof - -C "$stage") <&3 &
tar=$!
(
    before=
    while sleep 60 && now=$(cat /proc/$tar/io); do
        [ "$now" != "$before" ] || kill $tar
        before=$now
    done
) > /dev/null 2>&1 3<&- &
# The watchdog is in this process group, with its sleep.
trap 'rm -rf "$stage"; trap "" TERM; kill 0' EXIT
wait $tar && [ -e "$stage/complete" ] || exit 1

if [ ! -d "$stage/new" ]; then
    if [ -z "$in_place" ]; then
        mv -fT "$stage/new" "$to" || exit 1
    else
        cat "$stage/new" > "$to" || exit 3
    fi
    exit 0
fi

# change_modes MODE LIST
change_modes() { [ ! -e "$2" ] || (cd "$to" && xargs -0 chmod "$1") < "$2"; }

status=0
if [ -d "$to" ]; then
    # An earlier copy may have left directories read-only.
    for list in "$stage"/mode-?[0-6]??; do change_modes u+rwx "$list" 2> /dev/null; done
    # Links take no more space, and replace a read-only file where a write could not.
    find "$stage/new" -mindepth 1 -maxdepth 1 -exec cp -RPlf -t "$to" {} + || status=3
elif [ -e "$to" ] || [ -L "$to" ]; then
    echo "$to already exists and is not a directory" >&2
    exit 1
else
    mv -T "$stage/new" "$to" || exit 1
fi

for list in "$stage"/mode-*; do change_modes "${list##*-}" "$list" || status=3; done
[ -e "$stage/times.tar" ] || exit $status

# The stage may be in $to, whose mode may now forbid removing it, and whose time that changes.
exec 4< "$stage/times.tar"
if ! rm -rf "$stage" 2> /dev/null; then chmod u+w "$to" && rm -rf "$stage" && chmod u-w "$to"; fi
tar -xpof - -C "$to" <&4 || status=3
exit $status
