# shellcheck shell=bash
# Turns the records of ask_slurm into Prometheus's text format.
samples() {
    awk -v most=100 '
        function text(value,    result, position, letter) {
            sub(/\n$/, "", value)
            gsub(/[\001-\037\177]/, " ", value)
            for (position = 1; position <= length(value) && position <= 200; position++) {
                letter = substr(value, position, 1)
                result = result (letter == "\\" || letter == "\"" ? "\\" : "") letter
            }
            return "\"" result "\""
        }
        function family(name, help, samples) {
            printf "# HELP %s %s\n# TYPE %s gauge\n%s", name, help, name, samples
        }
        BEGIN { RS = "\036"; FS = "\037" }
        $1 == "node" && NF >= 4 && !seen[$2]++ {
            node = "{node=" text($2) ",role=\"worker\""
            responding = responding "sind_slurm_node_responding" node "} " ($3 ~ /\*/ ? 0 : 1) "\n"
            sub(/[^a-z_]+$/, "", $3)
            reason = text($4 == "none\n" || $4 == "none" ? "" : $4)
            states = states "sind_slurm_node_state" node ",state=" text($3) ",reason=" reason "} 1\n"
        }
        $1 == "job" && NF >= 4 {
            sub(/, UnavailableNodes:.*/, "", $4)
            if (!(($3, $4) in keys)) keys[$3, $4] = "{partition=" text($3) ",reason=" text($4) "}"
            key = keys[$3, $4]
            if (!(key in jobs) && ++kinds > most) key = "{partition=\"\",reason=\"other\"}"
            jobs[key]++
        }
        END {
            for (key in jobs) pending = pending "sind_slurm_jobs_pending" key " " jobs[key] "\n"
            family("sind_slurm_node_state", "The state of a node in sinfo, and the reason for it.", states)
            family("sind_slurm_node_responding", "Whether slurmctld hears from a node.", responding)
            family("sind_slurm_jobs_pending", "Pending jobs and array tasks by reason.", pending)
        }'
}

# One byte that is not UTF-8 would fail the whole scrape.
valid_text() {
    if command -v iconv > /dev/null; then iconv -c -f UTF-8 -t UTF-16 | iconv -f UTF-16 -t UTF-8; else tr -d '\200-\377'; fi
}

series() {
    local text
    text=$(samples)
    if [[ $text == *[![:ascii:]]* ]]; then valid_text <<< "$text"; else printf '%s\n' "$text"; fi
}
