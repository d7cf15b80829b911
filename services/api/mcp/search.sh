# shellcheck shell=sh
# search PATTERN PATH GLOB MAXIMUM: runs in a guest, and prints at most MAXIMUM matching lines, each
# cut short, as FILE:NUMBER:TEXT. An empty PATH is the working directory.
pattern=$1 glob=$3 maximum=$4
case $2 in
'') path=$PWD ;;
/*) path=$2 ;;
\~ | \~/*) path=$HOME${2#?} ;;
*) path=$PWD/$2 ;;
esac

# BusyBox's grep has neither Perl's syntax nor a test for binary files.
options=-PI
echo | grep -q $options '' 2> /dev/null || options=-E
grep $options -e "$pattern" < /dev/null
[ $? -le 1 ] && ls -d "$path" > /dev/null || exit 2

list_files() {
    if [ ! -d "$path" ]; then
        printf '%s\0' "$path"
    elif git -C "$path" check-ignore -q . 2> /dev/null; [ $? = 1 ]; then
        # This is in a repository, which does not ignore it.
        # shellcheck disable=SC2016
        git -C "$path" ls-files -z --cached --others --exclude-standard -- ":(glob)**/$glob" |
            xargs -0 -r sh -c 'for file; do printf "%s/%s\0" "$0" "$file"; done' "${path%/}"
    else
        find -H "$path" -name .git -prune -o -type f -path "*/${glob##*\*\*/}" -print0 2> /dev/null
    fi
}

list_files | xargs -0 -r grep -rsHn $options -e "$pattern" -- 2> /dev/null | head -n "$maximum" | cut -c -400
