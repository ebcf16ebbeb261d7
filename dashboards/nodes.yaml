title: Nodes
description: What each node's container really uses, next to what Slurm has allocated on it.
order: 2
pickers: [node]

# Slurm reports memory in MiB, whatever its metric names say.
define:
  cpu: rate(sind_node_cpu_seconds_total{$scope, node=~"$node"}[$__rate_interval])
  memory: sind_node_memory_bytes{$scope, node=~"$node"}
  memory_limit: sind_node_memory_limit_bytes{$scope, node=~"$node"}
  processes: sind_node_processes{$scope, node=~"$node"}
  cpus_allocated: $slurm(slurm_node_cpus_alloc{$scope, node=~"$node"})
  memory_allocated: $slurm(slurm_node_memory_alloc_bytes{$scope, node=~"$node"})
  unit_cpu: rate(sind_unit_cpu_seconds_total{$scope, node=~"$node"}[$__rate_interval])
  unit_memory: sind_unit_memory_bytes{$scope, node=~"$node"}
  # A node that started in the period may have killed before its first scrape.
  kills: sind_node_oom_kills_total{$scope, node=~"$node"}
  early_kills: min_over_time(sind_node_oom_kills_total{$scope, node=~"$node"}[$__range]) unless sind_node_oom_kills_total{$scope, node=~"$node"} offset $__range
  seen_kills: $growth($kills)
  killed: sum by (node) ($seen_kills + $early_kills or $seen_kills or $early_kills)
  limit: max_over_time(sind_node_memory_limit_bytes{$scope, node=~"$node"}[$__range])
  # A job's own limit kills too, so the node must have reached its own. File cache alone may do that, without a kill.
  ran_out: >-
    max by (node) (max_over_time(sind_node_memory_peak_bytes{$scope, node=~"$node"}[$__range]) / $limit) >= 0.99
    and $killed > 0

panels:
  - title: Nodes now
    type: table
    unit: count
    by: [node]
    description: >-
      Use is the whole container's, daemons included; allocation is Slurm's, on workers only. Use far below the
      allocation is waste, and memory near the limit ends in a kill.
    queries:
      - {name: CPU used, unit: cores, query: $cpu and $processes}
      - {name: CPUs allocated, query: $cpus_allocated}
      - {name: CPU limit, unit: cores, query: 'sind_node_cpu_limit_cores{$scope, node=~"$node"}'}
      - {name: Memory used, unit: bytes, query: $memory}
      - {name: Memory allocated, unit: MiB, query: $memory_allocated}
      - {name: Memory limit, unit: bytes, query: $memory_limit}
      - {name: Of limit, unit: ratio, warn: 0.9, query: $memory / $memory_limit}
      - {name: Processes, query: $processes}

  - title: CPU used
    unit: cores
    stack: true
    by: [node]
    description: Cores kept busy by each container. Close to the node's allocation is good; flat at its limit means throttling.
    query: $cpu

  - title: CPUs allocated by Slurm
    unit: count
    stack: true
    by: [node]
    description: CPUs given to jobs on each worker. Much more than the node uses means that jobs ask for too many or wait on something.
    query: $cpus_allocated

  - title: Memory used
    unit: bytes
    stack: true
    by: [node]
    description: Each container's working set, with /tmp and without inactive file cache. Level is good; a steady climb is a leak.
    query: $memory

  - title: Memory allocated by Slurm
    unit: MiB
    stack: true
    by: [node]
    description: Memory given to jobs on each worker. A little above the node's use is good; far above it keeps other jobs waiting for nothing.
    query: $memory_allocated

  - title: Processes
    unit: count
    by: [node]
    description: Processes in each container. A return to the idle level after jobs is good; what stays was left behind.
    query: $processes

  - title: Disk I/O
    unit: bytes/s
    by: [node]
    description: Bytes that each container moves to and from block devices. Near zero is good on an idle node; steady writes are often a flood of logs.
    empty: Disk I/O is not measured on this host, or there has been none.
    queries:
      - name: "{{node}} read"
        query: rate(sind_node_io_read_bytes_total{$scope, node=~"$node"}[$__rate_interval])
      - name: "{{node}} written"
        query: rate(sind_node_io_written_bytes_total{$scope, node=~"$node"}[$__rate_interval])

  - title: Use in this period
    type: stat
    width: 8
    summary: true
    description: >-
      CPU time of the nodes over the whole time range, estimated from the scrapes. Good is close to what the
      jobs were meant to use.
    queries:
      - name: CPU time
        unit: seconds
        query: sum(increase(sind_node_cpu_seconds_total{$scope, node=~"$node"}[$__range]))

  - title: Fullest node
    type: stat
    unit: ratio
    width: 8
    summary: true
    description: >-
      The nodes that ran out of memory, however briefly. If none did, the highest share of its limit that a node's working
      set had at a scrape. Below 90 % is good.
    queries:
      - name: of memory on {{node}}
        query: >-
          topk(3, clamp($ran_out, 1, 1)) or on ()
          topk(1, max by (node) (max_over_time(sind_node_memory_bytes{$scope, node=~"$node"}[$__range]) / $limit))

  - title: Killed for lack of memory
    type: stat
    unit: count
    width: 8
    description: Processes that the kernel killed in this period, at a node's limit or a job's. Zero is good.
    queries:
      - {name: processes, query: sum($killed) == 0, empty: A process was killed.}
      - {name: "on {{node}}", bad: 1, query: $killed > 0, empty: No process was killed.}

  - section: Units
    title: CPU by unit
    unit: cores
    stack: true
    by: [unit]
    description: Each systemd unit, summed over the nodes. Jobs count towards the unit that holds them. Daemons near zero are good; a busy slurmctld or mariadb slows every job.
    query: $unit_cpu

  - title: Memory by unit
    unit: bytes
    by: [unit]
    description: >-
      Each systemd unit, summed over the nodes. Level is good; a daemon that keeps growing under a steady load leaks.
      Jobs count towards the unit that holds them.
    query: $unit_memory

  - title: Units now
    type: table
    by: [node, unit]
    description: Every running unit of every node. Small and steady is good; sort by a column to find the one that is not.
    queries:
      - {name: CPU, unit: cores, query: $unit_cpu and $unit_memory}
      - {name: Memory, unit: bytes, query: $unit_memory}
      - {name: Processes, unit: count, query: 'sind_unit_processes{$scope, node=~"$node"}'}
      - name: Read
        unit: bytes/s
        query: rate(sind_unit_io_read_bytes_total{$scope, node=~"$node"}[$__rate_interval]) and $unit_memory
        empty: A unit's disk I/O is measured only on hosts with cgroup v2.
      - name: Written
        unit: bytes/s
        query: rate(sind_unit_io_written_bytes_total{$scope, node=~"$node"}[$__rate_interval]) and $unit_memory
        empty: A unit's disk I/O is measured only on hosts with cgroup v2.
