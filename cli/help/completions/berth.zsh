#compdef berth
# Completes berth's commands, options and names in zsh.
_berth() {
    local -a found=(${(f)"$(${~words[1]} __complete "${(@Q)words[2,CURRENT]}" 2> /dev/null)"})
    if (( $#found )); then compadd -a found; else _files; fi
}
# This file is either loaded from $fpath as the function itself, or sourced.
if [[ $funcstack[1] == _berth ]]; then _berth "$@"; else compdef _berth berth; fi
