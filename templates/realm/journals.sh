#!/bin/sh
# journals.sh NOW KEPT_SECONDS CLUSTER prepare [NODE JSON]...
# journals.sh NOW KEPT_SECONDS CLUSTER archive|discard [NODE]...
# Changes the nodes' folders in the journal volume, and clears old ones from its archive.
set -e
cd /sind/journal
now=$1 kept=$2 cluster=$3 action=$4
shift 4

# A cluster's name cannot start with a dot.
for old in .archive/*; do
    [ ! -d "$old" ] || [ "${old##*/}" -gt $((now - kept)) ] || rm -rf "$old"
done

archive() {
    [ -d "$cluster/$1" ] || return 0
    at=$now
    while [ -e ".archive/$at/$cluster/$1" ]; do at=$((at + 1)); done
    mkdir -p ".archive/$at/$cluster"
    [ ! -e "$cluster/$1.json" ] || mv "$cluster/$1.json" ".archive/$at/$cluster/"
    mv "$cluster/$1" ".archive/$at/$cluster/"
}

if [ "$action" = prepare ]; then
    while [ $# -gt 0 ]; do
        archive "$1"
        mkdir -p "$cluster/$1"
        printf '%s\n' "$2" > "$cluster/$1.json"
        shift 2
    done
elif [ -d "$cluster" ]; then
    # shellcheck disable=SC2046 # A node's name is one word.
    [ $# -gt 0 ] || set -- $(find "$cluster" -mindepth 1 -maxdepth 1 -type d -printf '%f ')
    for node; do
        if [ "$action" = archive ]; then archive "$node"; else rm -rf "${cluster:?}/$node" "$cluster/$node.json"; fi
    done
    rmdir --ignore-fail-on-non-empty "$cluster"
fi
