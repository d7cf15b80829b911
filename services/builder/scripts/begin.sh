# shellcheck shell=dash disable=SC2154
# Notes what the base template's running system has in /run, before any step has run.
[ -f "$tools/run-before" ] || ls -A /run > "$tools/run-before"
