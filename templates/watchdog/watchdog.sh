#!/bin/bash
# systemd restarts the daemons. This decides when it must not, and kills those that hang.
# shellcheck source=/dev/null
. /usr/local/lib/sind/settings.sh
# shellcheck source=../states/probes.sh
. /usr/local/lib/sind/probes.sh

marks=/run/sind-watchdog
mkdir -p $marks

warn() { systemd-cat --identifier sind-watchdog --priority warning <<< "warning: $1"; }
in_maintenance() { [ -e /var/lib/sind/fleet/maintenance ]; }
uptime_seconds() { local seconds; read -r seconds _ < /proc/uptime; echo "${seconds%.*}"; }

# A start by hand or at boot resets NRestarts, and ends the note on the last end.
# A restart that was already waiting when maintenance began is refused.
may_start() {
    [ -e "$endings/$1" ] || exit 0
    read_unit "$1" NRestarts || exit 0
    if [ "${unit[NRestarts]}" = 0 ]; then
        rm -f "$endings/$1"
        exit 0
    fi
    in_maintenance || exit 0
    sed -i 's/"outcome": "restart"/"outcome": "maintenance"/' "$endings/$1"
    exit 1
}

# Runs after a daemon's end, before systemd decides on a restart, which a pending stop forbids.
ended() {
    local outcome=restart hung=false
    [ "$SERVICE_RESULT" != exec-condition ] || return
    [[ $RESTART_POLICY == always || $SERVICE_RESULT != success ]] || return
    [[ ! $(bounded systemctl list-jobs --no-legend "$1.service") =~ \ (stop|restart)\  ]] || return
    read_unit "$1" NRestarts,ExecMainCode,ExecMainStatus || return
    if in_maintenance; then
        outcome=maintenance
    elif [ "${unit[NRestarts]}" -ge "$MAX_RESTARTS" ]; then
        outcome=gave-up
        warn "gave up on $1 at the limit of $MAX_RESTARTS restarts"
    fi
    [ "$(cat "$marks/$1.killed" 2> /dev/null)" != "$INVOCATION_ID" ] || hung=true
    mkdir -p "$endings"
    printf '{"format": 1, "invocation": "%s", "outcome": "%s", "result": "%s", "code": %d, "status": %d, "hung": %s, "restarts": %d}\n' \
        "$INVOCATION_ID" $outcome "$SERVICE_RESULT" "${unit[ExecMainCode]}" "${unit[ExecMainStatus]}" $hung \
        "${unit[NRestarts]}" > "$endings/.$1" && mv -f "$endings/.$1" "$endings/$1"
    [ $outcome = restart ] || bounded systemctl stop --no-block "$1.service"
}

# A daemon's mark holds its run, whether that has ever answered, and the first and the latest miss in a row.
check() {
    local run answered since latest now limit=$UNHEALTHY_SECONDS
    read_unit "$1" ActiveState,MainPID,InvocationID || return
    probe "$1" "$2"
    [ "$answer" != inactive ] || return
    if works "$1"; then
        echo "${unit[InvocationID]} yes 0 0" > "$marks/$1"
        return
    fi
    now=$(uptime_seconds)
    read -r run answered since latest 2> /dev/null < "$marks/$1"
    [ "$run" = "${unit[InvocationID]}" ] || answered=no since=0
    # After a gap the node was frozen or in maintenance, and that time says nothing about the daemon.
    ((since && now - latest <= LONGEST_GAP_SECONDS)) || since=$now
    echo "${unit[InvocationID]} $answered $since $now" > "$marks/$1"
    [[ $answered == yes || $answer == suspended ]] || limit=$READINESS_SECONDS
    if ((now - since >= limit && unit[MainPID] > 0)) && ! in_maintenance; then
        warn "killing $1, which has not answered for $((now - since))s"
        echo "${unit[InvocationID]}" > "$marks/$1.killed"
        kill -KILL "${unit[MainPID]}"
    fi
}

case $1 in
    may-start) may_start "$2" ;;
    ended) ended "$2" ;;
    check) for daemon in $DAEMONS; do check "${daemon%:*}" "${daemon#*:}"; done ;;
esac
exit 0
