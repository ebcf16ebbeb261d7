#!/bin/sh
# Prints the file in which slurmctld has saved its nodes.
settings=$(scontrol show config) || exit
exec cat "$(printf '%s\n' "$settings" | sed -n 's/^StateSaveLocation *= //p')/node_state"
