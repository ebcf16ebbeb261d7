#!/bin/sh
# Notes the faults and recoveries of this worker's daemons. A healthy start runs no Python.
# shellcheck source=/dev/null
. /usr/local/lib/sind/settings.sh
daemon=$2
shared=/var/lib/sind-shared
marks=$shared/marks/$NODE

note() { [ -e "$marks.no-python" ] || timeout 20 python3 -I /usr/local/lib/sind/fleet.zip incidents "$@"; }
fault() { [ -e /var/lib/sind/fleet/maintenance ] || note fault "$NODE" "$1" "$2"; }

started() {
    if ! command -v python3 > /dev/null; then
        : > "$marks.no-python"
    elif [ -e "$marks.no-python" ]; then
        rm -f "$marks.no-python"
    fi
    causes=$daemon
    if [ "$daemon" = slurmd ]; then
        causes="slurmd node"
        if [ -e "$marks.frozen" ]; then
            rm -f "$marks.frozen"
        elif [ -e "$marks.slurmd" ]; then
            fault node "it died without a shutdown, as its next boot found"
        fi
    fi
    : > "$marks.$daemon"
    set -- "$shared/incidents/$NODE".*.jsonl
    # shellcheck disable=SC2086
    [ ! -e "$1" ] || note recovered "$NODE" $causes
}

# A stop may go badly, and is still the user's. Only a signal that systemd did not send came before it.
was_stopped() {
    case $SERVICE_RESULT:$EXIT_STATUS in
        success:* | exec-condition:*) return 0 ;;
        signal:TERM | signal:) ;;
        signal:* | core-dump:* | oom-kill:*) return 1 ;;
    esac
    timeout 5 systemctl list-jobs --no-legend "$daemon.service" | grep -Eq ' (stop|restart) '
}

ended() {
    rm -f "$marks.$daemon"
    was_stopped && return
    case $SERVICE_RESULT in
        oom-kill) how="was killed for lack of memory" ;;
        signal | core-dump) how="was killed by SIG$EXIT_STATUS" ;;
        exit-code) how="exited with status $EXIT_STATUS" ;;
        timeout) how="did not start in time" ;;
        *) how="failed with the result $SERVICE_RESULT" ;;
    esac
    if [ "$(cat "/run/sind-watchdog/$daemon.killed" 2> /dev/null)" = "$INVOCATION_ID" ]; then
        how="hung and was killed by the watchdog"
    fi
    fault "$daemon" "$daemon $how"
}

case $1 in
    started) started ;;
    ended) ended ;;
esac
exit 0
