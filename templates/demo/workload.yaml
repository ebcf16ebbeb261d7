# The workload of sind demo: two minutes of jobs, of which no more than two keep a core busy at a time.
kind: Workload
jobs:
  # The demo drains this job's node under it, before it submits the others.
  - name: checkpoint
    user: dave
    runtime: {uniform: [9s, 12s]}
    timeLimit: 3m
    memory: 120m
    options: [--nodelist=worker-3]
  - name: cpu-hog
    user: alice
    runtime: {uniform: [50s, 60s]}
    timeLimit: 3m
    cpus: 2
    nodes: 1
    memory: 60m
    command: &burn timeout "$SIND_RUNTIME" sh -c 'while :; do :; done' || true
  - name: memory-hog
    user: carol
    runtime: 60s
    timeLimit: 3m
    memory: 300m
    # tail holds a line in memory until it ends.
    command: |
      { for step in $(seq 18); do head -c 12M /dev/zero; sleep 1; done; sleep "$SIND_RUNTIME"; } | tail -n 1 >/dev/null
  - name: typo
    user: bob
    timeLimit: 3m
    memory: 40m
    command: srun ./simulte
  - name: train
    user: alice
    runtime: {uniform: [35s, 42s]}
    timeLimit: 3m
    nodes: 2
    memory: 60m
    command: srun python3 /data/train.py $((${SIND_RUNTIME%.*} * 4))
  - name: sweep
    user: bob
    start: 4s
    runtime: {uniform: [7s, 10s]}
    timeLimit: 3m
    memory: 60m
    options: [--array=1-9]
    command: &nap sleep "$SIND_RUNTIME" $((SLURM_ARRAY_TASK_ID * 3 % 7))
  - name: on-hold
    user: dave
    start: 4s
    runtime: 0s
    timeLimit: 3m
    memory: 40m
    options: [--hold]
  - name: align
    user: carol
    start: 12s
    runtime: 12s
    timeLimit: 3m
    memory: 150m
    command: |
      { for step in $(seq 6); do head -c 12M /dev/zero; sleep 1; done; sleep "$SIND_RUNTIME"; } | tail -n 1 >/dev/null
  - name: screen
    user: dave
    start: 20s
    runtime: {uniform: [7s, 10s]}
    timeLimit: 3m
    memory: 80m
    partition: short
    options: [--array=1-6]
    command: *nap
  - name: relax
    user: bob
    start: 28s
    runtime: {uniform: [12s, 16s]}
    timeLimit: 3m
    memory: 60m
    command: *burn
  - name: fold
    user: carol
    start: 50s
    runtime: {uniform: [7s, 10s]}
    timeLimit: 3m
    memory: 100m
    options: [--array=1-8]
    command: *nap
