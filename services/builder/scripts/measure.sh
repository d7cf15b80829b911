# shellcheck shell=dash disable=SC2154
# Writes the number of bytes that are in use on the disk to the file `result`.
printf %s $(($(stat -f -c '(%b - %f) * %S' /))) > "$result"
