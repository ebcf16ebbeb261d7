#!/bin/sh
# Puts the cluster's nodes into /etc/hosts, which Docker writes anew at each start. Other lines stay.
set -e
others=$(sed '/ # sind$/d' /etc/hosts)
nodes=$(sed 's/$/ # sind/' /usr/local/lib/sind/hosts)
# The file is a mount point, so a rename cannot replace it.
printf '%s\n' "$others" "$nodes" > /etc/hosts
