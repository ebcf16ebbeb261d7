#!/bin/sh
# successor.sh PID SINCE
# Prints slurmd's process id, as soon as another process has taken over from PID.
# If none has within a second, the daemon's lines since that time follow.
for _ in 1 2 3 4 5; do
    pid=$(systemctl show --value --property=MainPID slurmd) || exit
    [ "$pid" = "$1" ] || break
    sleep 0.2
done
echo "$pid"
if [ "$pid" = "$1" ] || [ "$pid" = 0 ]; then
    journalctl --sync
    journalctl --no-pager --quiet --output cat --unit slurmd --since "@$2" || true
fi
