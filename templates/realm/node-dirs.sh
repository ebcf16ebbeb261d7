#!/bin/sh
# node-dirs.sh FOLDER NODE...
# Makes the folders of new nodes within their cluster's FOLDER of the state volume.
set -e
cd /sind/state
mkdir -p "$1"
cd "$1"
shift
mkdir -p "$@" shared/incidents shared/marks shared/due

# A worker that is made under a deleted one's name is a new machine.
forget() {
    for node; do
        set -- "$@" shared/*/"$node".* "$node/fleet/maintenance"
        shift
    done
    rm -f "$@"
}
forget "$@"
now=$(date +%s)
for node; do echo "$now" > "shared/marks/$node.created"; done
