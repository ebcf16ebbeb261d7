#!/bin/bash
# Answers one HTTP request with the states of Slurm's nodes and the reasons of its pending jobs.
# shellcheck source=/dev/null
. /usr/local/lib/sind/settings.sh
# shellcheck source=../states/probes.sh
. /usr/local/lib/sind/probes.sh

# A scraper that has given up is no failure of this unit.
trap 'exit 0' PIPE

reply() {
    printf 'HTTP/1.1 %s\r\nContent-Type: text/plain; version=0.0.4; charset=utf-8\r\n' "$1"
    printf 'Content-Length: %s\r\nConnection: close\r\n\r\n%s\n' $((${#2} + 1)) "$2"
    exit 0
}

# shellcheck source=series.sh
. /usr/local/lib/sind/series.sh

read -r -t 5 -n 2000 method path _ || exit 0
while read -r -t 5 -n 8000 header && [ -n "${header%$'\r'}" ]; do :; done
[[ $method == GET && $path == /metrics ]] || reply "404 Not Found" "Only /metrics is served."

control='# HELP sind_slurm_in_control Whether this controller is in control.
# TYPE sind_slurm_in_control gauge
sind_slurm_in_control'
# One at a time, so that scrapes which pile up on a busy node do not make it busier.
exec 9< "$0"
flock --wait 3 9 || reply "503 Service Unavailable" "An earlier scrape is still running."
[[ $(http_status "$SLURMCTLD_PORT" /readyz) == 2?? ]] || reply "200 OK" "$control 0"
answers[slurmctld]=ready
# systemd keeps this link while the unit runs. Without munge, a command makes slurmctld log errors.
[ -L /run/systemd/units/invocation:munge.service ] && records=$(ask_slurm) ||
    reply "503 Service Unavailable" "Slurm does not answer."
reply "200 OK" "$control 1
$(series <<< "$records")"
