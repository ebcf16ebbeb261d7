#!/bin/bash
# Runs one command after another. Each comes as `MARK SIZE COMMAND`, a NUL, and SIZE bytes of its input.
# MARK ends both of its outputs, and follows its exit code on stdout.
while read -r -d '' mark size command; do
    head -c "$size" | {
        eval "$command"
        code=$?
        cat > /dev/null
        exit $code
    }
    printf '%03d%s' $? "$mark"
    printf %s "$mark" >&2
done
