# shellcheck shell=dash disable=SC2154
# Creates or removes the file `marker`, which makes the template boot with `program`. `wanted` is
# yes, no, or empty to keep the base template's choice.
case $wanted in
yes) mkdir -p "${marker%/*}" && : > "$marker" ;;
no) rm -f "$marker" ;;
esac
[ ! -e "$marker" ] || [ -x "$program" ] ||
    die "the template asks for systemd, but has no $program; install the package systemd in a step"
