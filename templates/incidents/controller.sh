#!/bin/sh
# Asks for reviews of the workers, and runs them.
# shellcheck source=/dev/null
. /usr/local/lib/sind/settings.sh
PATH=$PATH:/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin:/opt/slurm/sbin:/opt/slurm/bin
cd /var/lib/sind-shared || exit

case $1 in
    prepare)
        chown slurm due
        mark=marks/$NODE.no-python
        if command -v python3 > /dev/null; then rm -f "$mark"; else : > "$mark"; fi
        ;;
    # As Slurm's user, which alone may set triggers. Slurm keeps them, and refuses one that it has.
    triggers)
        [ ! -e review.json ] || "$0" due
        known=$(timeout 30 strigger --get --noheader) || exit 0
        watch() {
            echo "$known" | grep -q " $1 .*$0" ||
                timeout 30 strigger --set ${2:+"$2"} "--$1" --flags=PERM --program "$0 due"
        }
        watch down --node
        watch up --node
        # A standby takes over with the weights that it read at its start.
        [ "$CONTROLLERS" = 1 ] || watch backup_slurmctld_assumed_control
        ;;
    due) [ -e due/review ] || : > due/review ;;
    # What happens from here on asks for another review.
    review)
        rm -f due/review
        [ -e review.json ] || : >> review.json
        ! command -v python3 > /dev/null || exec python3 -I /usr/local/lib/sind/fleet.zip incident_review
        ;;
    review-now) [ ! -e review.json ] || exec "$0" review ;;
esac
exit 0
