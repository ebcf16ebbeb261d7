#!/bin/sh
# Lets slurmctld start again after a power cut in its first five minutes, when it has not yet saved all state.
#
# With accounting, a missing state file is fatal once the cluster's name is on file. slurmctld writes that anew.
# shellcheck source=/dev/null
. /usr/local/lib/sind/settings.sh
cd "$STATE_FOLDER" || exit 0
if [ ! -e assoc_usage ] || [ ! -e resv_state ]; then rm -f clustername; fi
