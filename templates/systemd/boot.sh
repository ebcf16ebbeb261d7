#!/bin/sh
# boot.sh [--first-boot] [--monitored] [--nss-slurm] [--group=NAME:GID]... [--user=NAME:UID:GROUP:GROUPS]... [UNIT]...
# Prepares a node and starts its units. It can be run again, and exits with 75 to ask for that.
set -e
again() { echo "$1"; exit 75; }

# add_group NAME GID. A group that the image has under that name gets the number.
add_group() {
    if getent group "$1" > /dev/null; then change=groupmod; else change=groupadd; fi
    $change --non-unique --gid "$2" "$1"
}

# add_user NAME UID [GROUP [GROUPS]]
add_user() {
    ! id "$1" > /dev/null 2>&1 || return 0
    group=${3:-$1}
    getent group "$group" > /dev/null || add_group "$1" "$2"
    # The nodes share /home, and only one of them gets to make the folder.
    if mkdir -m 700 "/home/$1" 2> /dev/null; then
        [ ! -d /etc/skel ] || cp -R /etc/skel/. "/home/$1"
        chown -R "$2:$group" "/home/$1"
    fi
    useradd --no-log-init --no-create-home --home-dir "/home/$1" --shell /bin/bash --uid "$2" --gid "$group" \
        --groups "$4" "$1"
}

tries=0
until [ -S /run/systemd/private ]; do
    [ $((tries += 1)) -lt 100 ] || again "systemd has not started"
    sleep 0.02
done

first_boot=false monitored=false
for option; do
    IFS=: read -r name number primary others << END
${option#*=}
END
    case $option in
        --first-boot) first_boot=true ;;
        --monitored) monitored=true ;;
        --nss-slurm) sed -Ei 's/^(passwd|group):\s*(slurm )?/\1: slurm /' /etc/nsswitch.conf ;;
        --group=*) add_group "$name" "$number" ;;
        --user=*) add_user "$name" "$number" "$primary" "$others" ;;
        *) break ;;
    esac
    shift
done

# Debian's su logs an error without this file, and slurmd runs su to get a user's login environment.
[ -e /etc/default/locale ] || : >> /etc/default/locale || true

if $monitored; then
    # Until the journal has moved from /run to the volume, nobody can collect it.
    timeout 2 systemctl start systemd-journal-flush.service || [ $? != 124 ] || again "the journal is starting"
fi
[ $# -gt 0 ] || exit 0
# Starting again would hide a failure since the last try.
if $first_boot && systemctl --quiet is-failed "$@"; then exit 1; fi
# This only makes the links for later boots. Otherwise systemd is reloaded, twice more for each SysV script.
SYSTEMCTL_SKIP_SYSV=1 systemctl --quiet --root=/ enable "$@"
timeout 2 systemctl start "$@" || { [ $? = 124 ] && again "it is still starting"; }
