#!/bin/sh
# Has Slurm read the lines in $ours and $theirs as a slurm.conf.
# If it refuses them, prints the number of the line of $theirs that brings the complaint about, and the complaint.
: "${ours:?}" "${theirs:?}"
PATH=$PATH:/usr/local/bin:/opt/slurm/bin
export SLURM_CONF="${TMPDIR:-/dev/shm}/slurm.conf"

# What Slurm says against the first so many lines. A plugin that does not load here may do so in a node.
complaint() {
    { printf 'SlurmctldHost=localhost\n%s' "$ours" && printf %s "$theirs" | head -n "$1"; } > "$SLURM_CONF"
    said=$(scontrol show hostnames node 2>&1)
    case $said in *"Unable to process configuration file"*)
        printf '%s\n' "$said" | grep -v 'more than once' |
            sed -n 's/Parse error in file .* line [0-9]*:/cannot parse/; s/^[^ ]* error: //p' | head -n 1
    esac
}

good=0 bad=$(printf %s "$theirs" | wc -l)
whole=$(complaint "$bad")
[ -n "$whole" ] && [ "$(complaint 0)" != "$whole" ] || exit 0
while [ $((bad - good)) -gt 1 ]; do
    middle=$(((good + bad) / 2))
    if [ "$(complaint $middle)" = "$whole" ]; then bad=$middle; else good=$middle; fi
done
printf '%s %s\n' "$bad" "$whole"
