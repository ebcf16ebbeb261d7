# shellcheck shell=bash
# Ways to ask a node's daemons how they are. Each is bounded in time, and none makes a healthy daemon log.
PATH=$PATH:/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin:/opt/slurm/sbin:/opt/slurm/bin
export LC_ALL=C TZ=UTC

bounded() { timeout --signal KILL 5 "$@"; }
# The watchdog's note on each daemon's last end.
# shellcheck disable=SC2034
endings=/var/lib/sind/watchdog

# read_unit SERVICE PROPERTIES: fills the map `unit`.
declare -A unit
read_unit() {
    local key value
    unit=()
    while IFS='=' read -r key value; do
        unit[$key]=$value
    done < <(bounded systemctl show --property "$2" "$1.service" 2> /dev/null)
    [ -n "${unit[*]}" ]
}

listens() {
    local line
    printf -v line ':%04X 0*:0000 0A' "$1"
    grep -qs "$line" /proc/net/tcp /proc/net/tcp6
}

# http_status PORT PATH
http_status() {
    # shellcheck disable=SC2016
    bounded bash -c '
        exec 3<> "/dev/tcp/127.0.0.1/$1" || exec 3<> "/dev/tcp/$HOSTNAME/$1" || exit
        printf "GET %s HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n\r\n" "$2" >&3
        read -r _ status _ <&3
        while read -r _ <&3; do :; done
        echo "${status:-none}"' bash "$1" "$2" 2> /dev/null
}

ask_http() {
    case $(http_status "$1" /readyz) in
        2??) answer=ready ;;
        none) answer=up ;;
        "") answer=silent ;;
        *) case $(http_status "$1" /livez) in 2??) answer=live ;; "") answer=silent ;; *) answer=refusing ;; esac ;;
    esac
}

ask_command() {
    said=$(bounded "$@" 2>&1 < /dev/null)
    case $? in 0 | 127) answer=up ;; 124 | 137) answer=silent ;; *) answer=refusing ;; esac
}

# probe SERVICE PORT: sets `answer` and `said` for the unit that was last read. Probe in the order of starting.
# The answers are: ready, live (but not ready), up (and has no HTTP), inactive, suspended, deaf, silent, refusing.
declare -A answers
probe() {
    local stat=
    answer=up said=''
    read -r stat 2> /dev/null < "/proc/${unit[MainPID]}/stat"
    if [[ ${unit[ActiveState]} != active && ${unit[ActiveState]} != reloading ]]; then
        answer=inactive
    elif [[ ${stat##*) } == T* ]]; then
        answer=suspended
    elif [ "$2" != 0 ] && ! listens "$2"; then
        answer=deaf
    else
        case $1 in
            munge) ask_command munge --no-input --output /dev/null ;;
            # Any reply of the server passes, a refusal of the login too.
            mariadb) ask_command mariadb-admin ping ;;
            slurmctld | slurmd) [ -e /usr/local/lib/sind/no-http ] || ask_http "$2" ;;
            slurmdbd)
                if works munge && works mariadb; then
                    ask_command sacctmgr ping
                    # An old sacctmgr has no such command.
                    [[ $answer != refusing || $said == *DOWN* ]] || answer=up
                fi
                ;;
        esac
    fi 2> /dev/null
    answers[$1]=$answer
}

works() { [[ ${answers[$1]} =~ ^(ready|live|up)$ ]]; }
