#!/bin/sh
# Makes the folders, files and devices that Slurm's settings name on this node. What exists stays as it is.
set -e
minor=0
while read -r kind owner path; do
    minor=$((minor + 1))
    folder=${path%/*}/
    mkdir -p "$folder"
    [ -e "$path" ] || case $kind in
        # Slurm wants only a device's numbers. No driver has major 60, which is kept for experiments.
        device) mknod -m 666 "$path" c 60 $minor 2> /dev/null || ln -s /dev/null "$path" ;;
        shared) install -d -m 1777 "$path" ;;
        folder) install -d -o "$owner" "$path" ;;
        file) install -m 640 -o "$owner" /dev/null "$path" ;;
    esac
    # A daemon works in the folder of its log. One that is shared with the host is not ours to change.
    if [ "$kind" = file ] && [ "$(stat -c %u:%m "$folder")" = 0:/ ] && [ "$owner" != root ]; then
        chgrp "$(id -g "$owner")" "$folder"
        chmod g+w,+t "$folder"
    fi
done < /usr/local/lib/sind/paths
