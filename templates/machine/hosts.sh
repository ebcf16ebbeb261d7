#!/bin/sh
# Puts the cluster's nodes into /etc/hosts, which Docker writes anew at each start. Other lines stay.
set -e
others=$(sed '/ # sind$/d' /etc/hosts)
# Docker has written this node's own line, and with a second, `hostname -i` would print its address twice.
read -r own < /proc/sys/kernel/hostname
nodes=$(sed -e "/ $own /d" -e 's/$/ # sind/' /usr/local/lib/sind/hosts)
# The file is a mount point, so a rename cannot replace it.
printf '%s\n' "$others" "$nodes" > /etc/hosts
