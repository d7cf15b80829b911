# shellcheck shell=dash
# prompt.sh PROMPT [COMMAND]
# Runs an agent's command with the prompt as $1. The guest soon forgets a process that has ended, so
# its output and exit status are kept in files too. Without a command, repeats those of the last run.
# process.c removes the directory once it has seen the end.
set -eu
unset BERTH_SCRIPT
run=$HOME/.berth/run

if [ $# = 1 ]; then
    cat "$run/stderr" >&2
    cat "$run/stdout"
    [ ! -s "$run/status" ] || exit "$(cat "$run/status")"
    echo 'berth: the agent was killed before it finished' >&2
    exit 137
fi

rm -rf "$run"
mkdir -p "$run"
mkfifo "$run/stdout.pipe" "$run/stderr.pipe"
tee "$run/stdout" < "$run/stdout.pipe" &
copies=$!
tee "$run/stderr" < "$run/stderr.pipe" >&2 &
copies="$copies $!"
printf %s "$1" > "$run/prompt"

set +e
/bin/sh -c "$2" sh "$1" > "$run/stdout.pipe" 2> "$run/stderr.pipe"
status=$?
echo $status > "$run/status"

# A server that the agent has left running may keep the pipes open, so the wait has a timeout.
trap 'exit $status' ALRM
(sleep 5; kill -ALRM $$) > /dev/null 2>&1 &
# shellcheck disable=SC2086
wait $copies
kill $!
exit $status
