#!/etc/berth/busybox sh
# shellcheck shell=dash
# A template's /etc/berth/start: leaves its start command running, and returns once that is ready.
patience=${BERTH_READY_SECONDS:-300}
log=/var/log/berth-start.log
status=/run/berth-start.status
ready_log=/run/berth-ready.log

# The verdict comes last, since only the end of this output is reported, on one line.
give_up() {
    tail -q -n 10 $log $ready_log 2> /dev/null | awk '{ printf "%s | ", $0 }'
    printf %s "$1"
    exit 1
}

check_start() {
    ! grep -sqvx 0 $status || give_up "the start command exited with status $(cat $status)"
}

mkdir -p /var/log
if [ -f /etc/berth/start-command ]; then
    { /etc/berth/start-command; echo $? > $status; } < /dev/null > $log 2>&1 &
fi
if [ -f /etc/berth/ready-command ]; then
    deadline=$(($(date +%s) + patience))
    until timeout "$patience" /etc/berth/ready-command < /dev/null > $ready_log 2>&1; do
        check_start
        [ "$(date +%s)" -lt $deadline ] || give_up "the ready command did not succeed in $patience s"
        usleep 200000
    done
else
    sleep 1
fi
check_start
