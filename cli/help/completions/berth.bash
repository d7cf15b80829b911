# Completes berth's commands, options and names in bash.
_berth() {
    local line=${COMP_LINE:0:COMP_POINT} words
    # Unlike COMP_WORDS, these are not split at colons and equals signs.
    read -ra words <<< "$line"
    [[ $line != *' ' ]] || words+=('')
    mapfile -t COMPREPLY < <("${1/#\~/$HOME}" __complete "${words[@]:1}" 2> /dev/null)
    # bash replaces only what follows the last colon.
    local typed=${words[-1]}
    [[ $typed != *:* ]] || COMPREPLY=("${COMPREPLY[@]#"${typed%:*}:"}")
}
complete -o default -F _berth berth
