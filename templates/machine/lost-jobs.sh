#!/bin/sh
# Tells Slurm of the jobs that this worker lost when it went off.
#
# slurmctld misses a job only if its node stays away for 20 s, and only a batch job on its first node.
# A worker that is set down loses all its jobs, and ReturnToService decides what its registration does then.
PATH=$PATH:/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin:/opt/slurm/sbin:/opt/slurm/bin
read -r node < /proc/sys/kernel/hostname
# Holds the time of this boot until Slurm has been told.
untold=/run/sind-lost-jobs

# Fails if no controller answers within $1 seconds.
tell() {
    read -r boot < $untold
    jobs=$(SLURM_TIME_FORMAT=%s timeout "$1" squeue --all --noheader --nodelist="$node" --format='%t %S') || return
    lost=$(echo "$jobs" | while read -r state start; do
        case $state in R | S | ST | CG) [ "$start" -gt "$boot" ] || echo yes ;; esac
    done)
    if [ -n "$lost" ]; then
        # A drain outlasts this, and keeps its reason.
        reason=$(timeout "$1" sinfo --all --noheader --nodes="$node" --format=%E) || return
        case $reason in "" | none | "Not responding") reason="Node unexpectedly rebooted" ;; esac
        timeout "$1" scontrol update nodename="$node" state=down reason="$reason" || return
        ! systemctl --quiet is-active slurmd || systemctl reload slurmd
    fi
    rm $untold
} 2> /dev/null

case $1 in
    # Before slurmd registers, so that no new job is on the worker yet.
    first-try)
        date --date="$(TZ=UTC systemctl show --value --property=UserspaceTimestamp)" +%s > $untold
        tell 3
        ;;
    keep-trying) until [ ! -e $untold ] || tell 30; do sleep 1; done ;;
    kill)
        [ "$(systemctl is-system-running)" != stopping ] ||
            systemctl kill --signal=KILL slurmd.service '*slurmstepd.scope' 2> /dev/null
        ;;
esac
exit 0
