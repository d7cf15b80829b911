# shellcheck shell=bash
# bash_kernel.sh CWD FD: evaluates each NUL-terminated command from FD. kernel.py describes the
# protocol. Cells run in this same shell, so its own variables have a prefix that avoids clashes.
cd "$1" || exit
__berth_control=$2
set --
shopt -s expand_aliases

while :; do
    trap '' INT
    IFS= read -r -d '' -u "$__berth_control" __berth_command || exit
    # Each fork of the sandbox has its own name, and should have its own random numbers.
    IFS= read -r __berth_host < /proc/sys/kernel/hostname
    [ "$__berth_host" = "${__berth_last_host-}" ] || HOSTNAME=$__berth_host RANDOM=$SRANDOM
    __berth_last_host=$__berth_host

    trap 'return 130 2> /dev/null' INT
    eval "$__berth_command"
    __berth_status=$?
    set +e
    if [ $__berth_status != 0 ]; then
        printf '{"type": "error", "name": "ExitStatus", "value": "%d", "traceback": ""}\n' $__berth_status
    fi >&"$__berth_control"
    echo >&"$__berth_control"
done
