# shellcheck shell=dash disable=SC2154
# Fails unless `user` exists. If `add` is set, creates a missing user, with a home and sudo rights.
# Saves `user` for the builder, with root's group if it has no account.
add_account() {
    local number=1000 shell=/bin/sh
    case $user in '' | [!a-z_]* | *[!a-z0-9_-]*) die "'$user' is not a valid user name" ;; esac
    while [ "$(lookup /etc/passwd $number 1)$(lookup /etc/group $number 1)" ]; do
        number=$((number + 1))
    done
    [ ! -x /bin/bash ] || shell=/bin/bash
    [ "$(lookup /etc/group "$user" 1)" ] || echo "$user:x:$number:" >> /etc/group
    echo "$user:x:$number:$(lookup /etc/group "$user" 3)::/home/$user:$shell" >> /etc/passwd
    [ ! -f /etc/shadow ] || echo "$user:*:::::::" >> /etc/shadow
    mkdir -p "/home/$user" /etc/sudoers.d
    [ ! -d /etc/skel ] || cp -a /etc/skel/. "/home/$user"
    find_account "$user"
    chown -hR "$uid:$gid" "/home/$user"
    echo "$user ALL=(ALL:ALL) NOPASSWD: ALL" > "/etc/sudoers.d/$user"
    chmod 440 "/etc/sudoers.d/$user"
}

if [ "$add" ] && ! (find_account "$user") 2> /dev/null; then add_account; fi
find_account "$user"
[ "$(lookup /etc/passwd "$uid" 1)" ] || user=$user:0
printf %s "$user" > "$tools/user"
