# shellcheck shell=dash disable=SC2154,SC2164,SC2016
# Installs `hook`, with the quoted words of `start` and `ready` as programs that run as `user` in
# the quoted `workdir`. A ready command alone goes with whatever the base starts.

write_command() {
    local name become
    name=$(lookup /etc/passwd "$uid" 1)
    become="nsenter -S $uid -G $gid --"
    if [ "$name" ] && [ "$user" = "${user%:*}" ]; then
        become="su -m -s /etc/berth/busybox -- $name sh -c 'exec \"\$@\"' sh"
    fi
    # A bare name is looked up here, since this shell would take its own applet for it.
    cat > "$1" << END
#!/etc/berth/busybox sh
[ $uid = 0 ] || export HOME='$home' USER='${name:-$uid}' LOGNAME='${name:-$uid}'
cd ${workdir:-"'$home'"}
set -- $2
program=\$(which "\$1") || { echo "\$1: not found"; exit 127; }
shift
exec $become "\$program" "\$@"
END
    chmod 755 "$1"
}

find_account "$user"
mkdir -p /etc/berth
cd /etc/berth
if [ "$start" ]; then
    rm -f ready-command
    write_command start-command "$start"
elif [ -f start ] && [ ! -f busybox ]; then
    mv start start-command
fi
[ -z "$ready" ] || write_command ready-command "$ready"
rm -f busybox
cp "$tools/busybox" .
printf %s "$hook" > start
chmod 755 start
