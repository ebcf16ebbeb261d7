#!/bin/sh
# Compiles the SPANK plugin on stdin against this node's Slurm, and prints the library.
export TMPDIR=/var/tmp # systemd may be clearing /tmp
built=$(mktemp) && trap 'rm -f "$built"' EXIT
prefix=$(readlink -f "$(command -v slurmd)") && prefix=${prefix%/*/*}
cc -shared -fPIC -pipe -s -w -I"$prefix/include" -o "$built" -x c - && cat "$built"
