#!/bin/bash
# Appends squeue's rows of the jobs that have ended since the last call to the job history.
#
# Where the completion hook runs, only the rows that add to its lines are kept: the hook is told neither for
# how long a job was suspended, nor why one never started, nor which tasks of an array never did.
set -eu -o pipefail
# shellcheck source=/dev/null
. /usr/local/lib/sind/settings.sh
cd /var/lib/sind/jobs
export LC_ALL=C TZ=UTC0 SLURM_TIME_FORMAT=%s SLURM_BITSTR_LEN=0

# A job's name may hold any fixed separator, and line breaks.
read -r mark < /proc/sys/kernel/random/uuid
hooked=0
[ ! -e runs.jsonl ] || hooked=1

squeue --all --noheader --noconvert --states=BF,CA,CD,DL,F,NF,OOM,PR,TO \
    --Format="${JOB_COLUMNS//,/:_$mark,}:=$mark" |
    awk -v FS="_$mark" -v RS="=$mark\n" -v OFS='\037' -v hooked=$hooked '
        function seconds(text,  part, n) {
            n = split("0:0:" text, part, /[-:]/)
            return part[n] + 60 * (part[n - 1] + 60 * (part[n - 2] + 24 * part[n - 3]))
        }
        !hooked || ($1 == "" ? $2 != "None" || $7 ~ /\[/ : seconds($5) != $4 - $3) {
            gsub(/[\036\037]/, " ")
            gsub(/\n/, "\036")
            $1 = $1
            print 1, $0
        }' |
    sort > .now
touch .before
comm -13 .before .now >> squeue.txt
mv .now .before

# A requeue resets Slurm's count of a run's suspensions, so these are copied from the log. The time is the
# journal's own, as for every other reader of it; the short formats would give the sender's.
stamp='s/.*"__REALTIME_TIMESTAMP":"([0-9]+)[0-9]{6}".*/\1 &/'
start='^([0-9]+) .*"MESSAGE":"(\[[^]]*\]( *0x\w+\])? |slurmctld: )?'
journalctl --unit slurmctld --cursor-file .cursor --output json --output-fields MESSAGE --quiet |
    sed -nE -e "$stamp" -e "s/${start}_slurm_rpc_suspend\((\w+)\) for (\S+) usec.*/1 \1 \4 \5/p" >> suspensions.txt
