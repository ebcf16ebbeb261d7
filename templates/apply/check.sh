#!/bin/sh
# check.sh FOLDER PATH...
# Has sbatch read a copy of /etc/slurm, in which each PATH is replaced by the file in FOLDER, or else removed.
# Prints its complaint and fails, unless it has the same one about /etc/slurm itself.
new=$1 copy=$1.copy
shift
trap 'rm -rf "$new" "$copy"' EXIT
set -e
mkdir -m 700 "$copy"
cp -RL /etc/slurm/. "$copy" 2> /dev/null || true # a link may lead nowhere
for path; do rm -rf "${copy:?}/$path"; done
cp -R "$new/." "$copy"
grep -rlIZ /etc/slurm/ "$copy" | xargs -0r sed -i "s|/etc/slurm/|$copy/|g"

ask() { SLURM_CONF=$1/slurm.conf timeout 30 sbatch --version 2>&1; }
said=$(ask "$copy") && exit
said=$(printf '%s\n' "$said" | sed "s|$copy|/etc/slurm|g")
unnumbered() { tr -d 0-9; }
[ "$(printf '%s\n' "$said" | unnumbered)" != "$(ask /etc/slurm | unnumbered)" ] || exit 0
printf '%s\n' "$said"
exit 1
