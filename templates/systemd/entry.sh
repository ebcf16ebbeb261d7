#!/bin/sh
# entry.sh writable|read-only|hybrid COMMAND...
# Gives a node a cgroup v2 tree that it can write to, from what Docker has mounted, and runs its init.
set -e

# A command that Docker starts before systemd has enabled the controllers lands in the root cgroup. They
# cannot be enabled while it is there, and slurmd would fail. Once they are, commands land beside systemd.
enable_controllers() (
    cd /sys/fs/cgroup || exit
    mkdir -p init.scope
    read -r controllers < cgroup.controllers || exit 0
    wanted=""
    for name in $controllers; do wanted="$wanted +$name"; done
    for _ in 1 2 3 4 5 6 7 8 9 10; do
        while read -r process; do echo "$process" > init.scope/cgroup.procs || true; done < cgroup.procs
        if echo "$wanted" > cgroup.subtree_control; then break; fi
    done
)

if [ "$1" = hybrid ]; then
    umount -R /sys/fs/cgroup
    mount -t cgroup2 cgroup2 /sys/fs/cgroup
    # Only the root of the host's tree lacks this file, and systemd must not take that over.
    if [ ! -e /sys/fs/cgroup/cgroup.type ]; then
        echo "Docker gave this node no cgroup v2 folder of its own; boot the host with unified cgroups" >&2
        exit 1
    fi
else
    [ "$1" = writable ] || mount -o remount,rw /sys/fs/cgroup
    enable_controllers 2> /dev/null || true
fi
shift
exec "$@"
