#!/bin/sh
# install.sh +PATH|-PATH...
# Moves each +PATH from the staging folder into /etc/slurm, and removes each -PATH.
# A file arrives by a rename, so no reader sees half of one, and a script that runs is not disturbed.
set -e
cd /etc/slurm
umask 022
trap 'rm -rf .sind-apply' EXIT
for word; do
    path=${word#?}
    folder=$(dirname "./$path")
    if [ "$word" = "+$path" ]; then
        mkdir -p "$folder"
        mv -fT ".sind-apply/$path" "./$path"
    else
        rm -f "./$path"
        [ "$folder" = ./plugstack.conf.d ] || rmdir -p "$folder" 2> /dev/null || true
    fi
done
