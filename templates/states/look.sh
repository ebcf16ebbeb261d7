#!/bin/bash
# look.sh PROBES SERVICE:PORT...
# Prints how a node's daemons are. The client sends this and the text of probes.sh, so any node can answer.
# shellcheck source=probes.sh
. <(printf %s "$1")
shift

record() {
    local IFS=$'\037'
    printf '\036%s' "${*//[$'\036\037']/}"
}

# The daemon's lines of this run: those just before its end, or those of the last minutes.
last_lines() {
    local start end name=$1
    case $1 in munge | mariadb) name=${1}d ;; esac
    start=$(date --date "${unit[InactiveExitTimestamp]:-@0}" +%s)
    end=$(date --date "${unit[ExecMainExitTimestamp]:-5 minutes ago}" +%s)
    bounded journalctl --quiet --no-pager --output cat --lines 40 --identifier "$name" \
        --since "@$((start > end - 10 ? start : end - 10))" 2> /dev/null | cut -c -1000
}

properties=LoadState,ActiveState,SubState,Result,MainPID,NRestarts,InvocationID,ExecMainCode,ExecMainStatus
properties+=,InactiveExitTimestamp,ExecMainExitTimestamp,ConditionResult,ConditionTimestamp
faulty=
for daemon; do
    service=${daemon%:*}
    read_unit "$service" "$properties" || exit 0
    probe "$service" "${daemon#*:}"
    for key in "${!unit[@]}"; do
        record property "$service" "$key" "${unit[$key]}"
    done
    works "$service" || faulty=yes
    lines='' ending=''
    [ -z "$faulty" ] || lines=$(last_lines "$service")
    [ ! -f "$endings/$service" ] || ending=$(bounded head -c 1000 "$endings/$service")
    record daemon "$service" "$answer" "$said" "$lines" "$ending"
done
