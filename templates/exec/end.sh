#!/bin/sh
# end.sh PREFIX TOKEN
# Ends the process that has the argument PREFIX-TOKEN, and its group. In two parts, that word is not our own.
for line in /proc/[0-9]*/cmdline; do
    pid=${line%/cmdline} && pid=${pid#/proc/}
    [ "$pid" != $$ ] && grep -qs "^$1-$2\$" -z "$line" && kill -TERM "-$pid" "$pid"
done
