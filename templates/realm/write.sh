#!/bin/sh
# Unpacks stdin into the state volume, and removes the files that the arguments name.
# Each file arrives by a rename, so no reader sees half of one.
set -e
cd /sind/state
rm -rf .staging && mkdir .staging && tar -x --no-same-owner -C .staging
(cd .staging && find . -type f) | while read -r file; do
    mkdir -p "${file%/*}" && mv -f ".staging/$file" "$file"
done
rm -rf .staging -- "$@"
