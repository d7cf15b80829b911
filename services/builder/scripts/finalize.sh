# shellcheck shell=dash disable=SC2154,SC2164,SC2016
# Installs `hook` as the template's start hook. `start` and `ready` are quoted command lines, which
# become scripts that run as `user` in `workdir`, with the NAME=VALUE words in `variables` (both also
# quoted). If only `ready` is given, the base template's start command is kept.

write_command() {
    local name switch_user
    name=$(lookup /etc/passwd "$uid" 1)
    switch_user="nsenter -S $uid -G $gid --"
    if [ "$name" ] && [ "$user" = "${user%:*}" ]; then
        switch_user="su -m -s /etc/berth/busybox -- $name sh -c 'exec \"\$@\"' sh"
    fi
    # The user gets the log, so that the program can open it again as /dev/stdout.
    # The program is looked up with `which`, or this shell would run its own applet of that name.
    cat > "$1" << END
#!/etc/berth/busybox sh
[ $uid = 0 ] || export HOME='$home' USER='${name:-$uid}' LOGNAME='${name:-$uid}'
chown $uid /proc/self/fd/1
cd ${workdir:-"'$home'"}
set -- $2
program=\$(which "\$1") || { echo "\$1: not found"; exit 127; }
shift
exec $switch_user ${variables:+/etc/berth/busybox env -- $variables} "\$program" "\$@"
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
