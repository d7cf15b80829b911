#!/etc/berth/busybox sh
# shellcheck shell=dash
# Installed as a template's /etc/berth/start. Runs the start command in the background, and returns
# once the ready command succeeds.
timeout_seconds=${BERTH_READY_SECONDS:-300}
log=/var/log/berth-start.log
status=/run/berth-start.status
ready_log=/run/berth-ready.log

# The reason is printed last, because only the end of this output is reported, as one line.
fail() {
    tail -q -n 10 $log $ready_log 2> /dev/null | awk '{ printf "%s | ", $0 }'
    printf %s "$1"
    exit 1
}

check_start() {
    ! grep -sqvx 0 $status || fail "the start command exited with status $(cat $status)"
}

# Waits until the guest has been idle for a second, or for about 15 seconds if it stays busy. Time
# alone would not do: on a busy host, a command can take much longer than that to fail.
settle() {
    local idle=0 checks=0
    while [ $idle -lt 10 ] && [ $checks -lt 150 ] && [ ! -s $status ]; do
        usleep 100000
        checks=$((checks + 1)) idle=$((idle + 1))
        while read -r name count _; do
            case $name:$count in procs_running:1 | procs_blocked:0) ;; procs_*) idle=0 ;; esac
        done < /proc/stat
    done
}

mkdir -p /var/log
if [ -f /etc/berth/start-command ]; then
    : > $log
    { /etc/berth/start-command; echo $? > $status; } < /dev/null >> $log 2>&1 &
fi
if [ -f /etc/berth/ready-command ]; then
    deadline=$(($(date +%s) + timeout_seconds))
    until timeout "$timeout_seconds" /etc/berth/ready-command < /dev/null > $ready_log 2>&1; do
        check_start
        [ "$(date +%s)" -lt $deadline ] || fail "the ready command did not succeed in $timeout_seconds s"
        usleep 200000
    done
else
    settle
fi
check_start
