#!/bin/bash
# Prints Slurm's nodes and pending jobs for the exporter, each followed by a NUL.
# A controller that is not in control prints `standby`, and one that cannot tell prints nothing.
# The one in control also adds to the job history.
# shellcheck source=/dev/null
. /usr/local/lib/sind/settings.sh
# shellcheck source=probes.sh
. /usr/local/lib/sind/probes.sh

ask() {
    set -- timeout --signal KILL 5 "$@"
    [ "$NODE" != controller-backup ] || set -- sh /usr/local/lib/sind/without-primary.sh "$@"
    "$@"
}

# One at a time, so that scrapes which pile up on a busy node do not make it busier.
exec 9< "$0"
flock --wait 3 9 || exit
if [[ $(http_status "$SLURMCTLD_PORT" /readyz) != 2?? ]]; then
    printf standby
    exit
fi
# systemd keeps this link while the unit runs. Without munge, a command makes slurmctld log errors.
[ -L /run/systemd/units/invocation:munge.service ] &&
    nodes=$(ask scontrol --all --oneliner show nodes) &&
    jobs=$(ask squeue --all --array --noheader --states=PENDING --Format='Partition:|~|,Reason:|~|') &&
    printf '%s\0' "$nodes" "$jobs" &&
    ask bash /usr/local/lib/sind/keep-jobs
