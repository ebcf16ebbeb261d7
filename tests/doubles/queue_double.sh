#!/bin/sh
# A double of sbatch, squeue and scancel, by the name that it is called by. Its queue is the folder $QUEUE.
# A job's name says what happens to it; one that is queued stays until it is cancelled.
case ${0##*/} in
sbatch)
    cat > /dev/null
    for option; do
        case $option in
        --job-name=*) name=${option#*=} ;;
        --comment=*) comment=${option#*=} ;;
        esac
    done
    number=$((100 + ${comment##*#}))
    enqueue() { printf '%s\037%s\037%s\037%s\037%s\n' "$number" "$number" "$1" "$2" "$comment" > "$QUEUE/$number.job"; }
    echo "$number" >> "$QUEUE/arrivals"
    case $name in
    refused) printf 'sbatch: error: QOSMaxWall\nsbatch: error: Batch job submission failed: Job violates policy\n' >&2; exit 1 ;;
    unanswered) enqueue RUNNING None; echo 'sbatch: error: Socket timed out' >&2; exit 1 ;;
    ended-unanswered) enqueue COMPLETED None; mv "$QUEUE/$number.job" "$QUEUE/$number.ended"; echo 'Socket timed out' >&2; exit 1 ;;
    slow) until [ -e "$QUEUE/answer" ]; do sleep 0.05; done ;;
    running) enqueue RUNNING None ;;
    waits:*) enqueue PENDING "${name#*:}" ;;
    esac
    echo "$number"
    ;;
squeue)
    [ ! -e "$QUEUE/silent" ] || { echo 'squeue: error: Unable to contact slurm controller' >&2; exit 1; }
    case $* in *--states=all*) cat "$QUEUE"/*.ended 2> /dev/null ;; esac
    cat "$QUEUE"/*.job 2> /dev/null || true
    ;;
scancel)
    shift
    for number; do
        echo "$number" >> "$QUEUE/cancelled"
        rm -f "$QUEUE/$number.job"
    done
    ;;
esac
