#!/bin/sh
# detach.sh PROGRAM UNIT
# Leaves a Python program, which is given as text, and our input to a unit.
set -e
printf %s "$1" > "/run/$2.py"
cat > "/run/$2.jsonl"
exec systemd-run --quiet --collect --same-dir --unit="$2" --setenv=PATH="$PATH" \
    -p StandardInput=file:"/run/$2.jsonl" -p StandardOutput=null python3 -I "/run/$2.py"
