# Completes berth's commands, options and names in fish.
function __berth_complete
    set -l words (commandline -opc)
    set -l current (commandline -ct)
    set -e words[1]
    set -l found (berth __complete $words "$current" 2> /dev/null)
    if set -q found[1]
        printf '%s\n' $found
    else
        __fish_complete_path "$current"
    end
end
complete --command berth --no-files --arguments '(__berth_complete)'
