#!/bin/bash
# Runs one command after another. Each comes as `MARK SIZE COMMAND`, a NUL, and SIZE bytes of its input.
# MARK ends both of its outputs, and follows its exit code on stdout.
while read -r -d '' mark size command; do
    if [ "$size" = 0 ]; then
        (eval "$command") < /dev/null
    else
        head -c "$size" | {
            eval "$command"
            code=$?
            cat > /dev/null
            exit $code
        }
    fi
    printf '%03d%s' $? "$mark"
    printf %s "$mark" >&2
done
