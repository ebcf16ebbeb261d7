# About a minute of work for eight CPUs. The wide jobs leave holes that the small ones fit into.
#
#   sind compare builtin.yaml backfill.yaml --workload workload.yaml --repeat 3
kind: Workload
jobs:
  - name: simulate
    user: alice
    count: 3
    arrivals: 9s
    runtime: {uniform: [9s, 13s]}
    timeLimit: 5m
    cpus: [4, 5]
  - name: solve
    user: bob
    count: 3
    start: 2s
    arrivals: 9s
    runtime: 4s
    timeLimit: 5m
    cpus: 8
  - name: analyse
    user: carol
    count: 24
    start: 3s
    arrivals: {exponential: 1s}
    runtime: {lognormal: [3s, 1.4]}
    timeLimit: 1m
    cpus: {choice: {1: 3, 2: 1}}
