#!/bin/sh
# power.sh ACTION MARKS...
# Tells the hooks that a power action is meant. Each MARKS is the path of a worker's marks, without a suffix.
action=$1
shift
for marks; do
    [ -d "${marks%/*}" ] || continue
    case $action in
        freeze) : > "$marks.frozen" ;;
        # The new times tell a review that the silence until now was meant.
        unfreeze | on)
            [ -e "$marks.frozen" ] || continue
            touch -c "$marks.munge" "$marks.slurmd"
            rm "$marks.frozen"
            ;;
        *) rm -f "$marks.munge" "$marks.slurmd" "$marks.frozen" ;;
    esac
done
