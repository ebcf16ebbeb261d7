#!/bin/bash
# job_mix.sh SHAPE:NUMBER...
# Makes jobs of these shapes side by side, and returns when each is in a state that lasts. Their names are
# their shapes. NUMBER, from 1 to 4, varies a shape.
# shellcheck disable=SC2016,SC2317,SC2329 # Jobs expand their own variables, and shapes are called by name.
set -eu
cd /data

submit() { runuser -u "$user" -- sbatch --parsable --job-name "$shape" --time 9 "$@"; }
until_all() { until [ "$(squeue -h -t all -j "$1" -o "${3:-%T}" | sort -u)" = "$2" ]; do sleep 0.5; done; }
ended() { while [ -n "$(squeue -h -j "$1")" ]; do sleep 0.5; done; }
waits() { until_all "$1" "$2" %r; }
running() {
    local id
    id=$(submit "$@" --wrap 'echo "run ${SLURM_RESTART_COUNT:-0}"; sleep 500')
    until [ -s "slurm-$id.out" ]; do sleep 0.5; done
    echo "$id"
}

completes() { ended "$(submit --wrap "sleep $n")"; }
fails() { ended "$(submit --error %j.err --wrap "echo out; echo oops >&2; exit $n")"; }
crashes() { ended "$(submit --wrap 'kill -SEGV $$')"; }
steps() { ended "$(submit --nodes 2 --wrap "srun sleep 1; srun -n1 -N1 false; true")"; }
interactive() { runuser -u "$user" -- srun --job-name "$shape" sh -c "exit $n" 2> /dev/null || true; }
allocation() { runuser -u "$user" -- salloc --quiet --job-name "$shape" sleep "$n"; }
heterogeneous() { ended "$(submit -n1 : -n1 --job-name "$shape" --time 9 --wrap "sleep $n")"; }
array() { ended "$(submit --array "0-$((2 * n)):2%2" --wrap 'exit $((SLURM_ARRAY_TASK_ID == 2))')"; }
refused() { ! submit --mem 99G --wrap true 2> /dev/null; }
no_output() { ended "$(submit --output /no/such/folder/out --wrap true)"; }
runs_on() { running --cpus-per-task "$n"; }
cancelled() { id=$(running) && scancel "$id" && ended "$id"; }
cancelled_array() { id=$(submit --hold --array "1-$((n + 1))" --wrap true) && scancel "$id"; }
held_array() { submit --hold --array "1-$((n + 1))" --wrap true; }
later() { waits "$(submit --begin now+1hour --wrap true)" BeginTime; }
too_long() { waits "$(submit --partition high --time 20 --wrap true)" PartitionTimeLimit; }
too_wide() { waits "$(submit --nodes $((n + 2)) --wrap true)" PartitionNodeLimit; }
licensed() { running --licenses tool:2 && waits "$(submit --licenses tool:1 --wrap true)" Licenses; }
orphaned() { waits "$(submit --dependency "afterok:$(submit --wrap false)" --wrap true)" DependencyNeverSatisfied; }
dependent() { ended "$(submit --dependency "afterany:$(submit --wrap false)" --wrap true)"; }
parked() { id=$(running) && scontrol requeuehold "$id" && until_all "$id" PENDING; }
stays_suspended() { id=$(running) && sleep "$n" && scontrol suspend "$id"; }
thinned() {
    id=$(submit --hold --array 1-4 --wrap true)
    scancel "${id}_3" && scontrol release "$id" && ended "$id"
}
changed() {
    id=$(submit --hold --wrap true)
    scontrol update job "$id" TimeLimit="$n" Comment="changed $n" NumNodes=2-2
    scontrol release "$id" && ended "$id"
}
renamed() {
    id=$(submit --output '%x-%j.out' --wrap 'echo; sleep 500')
    until [ -s "renamed-$id.out" ]; do sleep 0.5; done
    scontrol update job "$id" JobName=other
}
suspended() {
    id=$(running)
    sleep "$n" && scontrol suspend "$id" && sleep 4 && scontrol resume "$id" && sleep 1
    scancel "$id" && ended "$id"
}
shrunk() {
    id=$(running --nodes 2)
    sleep "$n" && scontrol update job "$id" NumNodes=1 && sleep 1 && scancel "$id" && ended "$id"
}
requeued() {
    id=$(running)
    scontrol suspend "$id" && sleep 3 && scontrol resume "$id" && scontrol requeue "$id"
    until grep -q 'run 1' "slurm-$id.out"; do sleep 0.5; done
    scancel "$id" && ended "$id"
}
preempted() {
    id=$(running --partition low)
    running --partition high && until_all "$id" PENDING && scontrol hold "$id"
}

pids=()
for word; do
    shape=${word%:*} n=${word#*:}
    user=$([ $((n % 2)) = 0 ] && echo alice || echo bob)
    "$shape" > /dev/null &
    pids+=($!)
done
for pid in "${pids[@]}"; do wait "$pid"; done
