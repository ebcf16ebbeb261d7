#!/bin/bash
# Prints six of Slurm's listings for the exporter, each followed by a NUL: the nodes, the pending jobs, the
# running jobs, their GRES, the licences and the shares. One that the cluster has no use for is left empty.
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
[ -L /run/systemd/units/invocation:munge.service ] || exit

queue() { ask squeue --all --array --noheader --states="$1" --Format="${2//,/:|~|,}:|~|"; }
shopt -s nocasematch
set -o pipefail
wanted=$(grep -RhoiIE '^\s*(Licenses\s*=|AccountingStorageType\s*=.*slurmdbd)' /etc/slurm)
running='' gres='' licenses='' shares='' holders=''

nodes=$(ask scontrol --all --oneliner show nodes --details) || exit
pending=$(queue PENDING Partition,Reason,QOS) || exit
if [[ $nodes =~ \ GresUsed=[^\ ]*:[1-9][0-9]*[\(,\ ] ]]; then holders=yes; fi
if [[ $holders || $wanted == *slurmdbd* ]]; then
    running=$(queue RUNNING,CONFIGURING,SUSPENDED,STOPPED JobID,UserName,Account,QOS,NumCPUs,State) || exit
fi
if [[ $holders ]]; then
    # squeue tells what a job was given only of the GRES in AccountingStorageTRES.
    # This listing is the longest, and the others are of use without it.
    gres=$(ask scontrol --all --details show jobs | sed -nE 's/^(JobId=[0-9]+) .*/\1/p; /^ +JOB_GRES=/p') || gres=''
fi
# The database may hold licences too.
if [[ $wanted || -e /etc/slurm/resources.yaml ]]; then
    licenses=$(ask scontrol --oneliner show licenses) || exit
fi
if [[ $wanted == *slurmdbd* ]] && command -v sshare > /dev/null; then
    shares=$(ask sshare --all --noheader --parsable2 \
        --format=Account,User,Partition,RawShares,NormShares,RawUsage,EffectvUsage,FairShare) || exit
fi
printf '%s\0' "$nodes" "$pending" "$running" "$gres" "$licenses" "$shares"
ask bash /usr/local/lib/sind/keep-jobs
