title: Slurm cluster
description: Nodes, jobs, partitions and the scheduler, as the controller in control counts them.
order: 1

# slurmctld's gauges count a node under each of its flags, so the exporter's one word for it decides. Runs
# that were recorded without that word have sinfo's, which does not tell of power saving.
define:
  current: topk(1, timestamp(sind_slurm_in_control{$scope}) and sind_slurm_in_control{$scope} == 1)
  nodes: count(sind_slurm_node_responding{$scope} and on (instance) $current)
  older: sind_slurm_node_responding{$scope} unless on (instance) sind_slurm_node_availability{$scope}
  busy: >-
    sind_slurm_node_availability{$scope, availability="busy"}
    or sind_slurm_node_state{$scope, state=~"mixed|allocated|completing|blocked"} and on (instance, node) $older == 1
  idle: >-
    sind_slurm_node_availability{$scope, availability="idle"}
    or sind_slurm_node_state{$scope, state=~"idle|planned|reserved"} and on (instance, node) $older == 1
  draining: >-
    sind_slurm_node_availability{$scope, availability="draining"}
    or sind_slurm_node_state{$scope, state="draining"} and on (instance, node) $older == 1
  drained: >-
    sind_slurm_node_availability{$scope, availability="drained"}
    or sind_slurm_node_state{$scope, state="drained"} and on (instance, node) $older == 1
  reserved: >-
    sind_slurm_node_availability{$scope, availability="reserved"}
    or sind_slurm_node_state{$scope, state="maint"} and on (instance, node) $older == 1
  rebooting: >-
    sind_slurm_node_availability{$scope, availability="rebooting"}
    or sind_slurm_node_state{$scope, state=~"reboot.*"} and on (instance, node) $older == 1
  unknown: >-
    sind_slurm_node_availability{$scope, availability="unknown"}
    or sind_slurm_node_state{$scope, state=~"unknown|future"} and on (instance, node) $older == 1
  down: >-
    sind_slurm_node_availability{$scope, availability="down"}
    or sind_slurm_node_state{$scope, state=~"down|inval"} and on (instance, node) $older
  fail: >-
    sind_slurm_node_availability{$scope, availability="fail"}
    or sind_slurm_node_state{$scope, state=~"fail.*"} and on (instance, node) $older
  unresponsive: >-
    sind_slurm_node_availability{$scope, availability="unresponsive"}
    or sind_slurm_node_state{$scope, state!~"down|inval|fail.*"} and on (instance, node) $older == 0
  powered_down: sind_slurm_node_availability{$scope, availability="powered_down"}
  failures: >-
    slurm_jobs_failed + slurm_jobs_timeout + slurm_jobs_outofmemory + slurm_jobs_node_failed
    + slurm_jobs_bootfail + slurm_jobs_deadline
  most_failures: max_over_time(sum($slurm($failures))[$__range:$__interval])
  ended: $recorded(sind_job_record_end_time_seconds{$scope})
  failed: $recorded(sind_job_record_end_time_seconds{$scope, state=~"FAILED|TIMEOUT|OUT_OF_MEMORY|NODE_FAIL|BOOT_FAIL|DEADLINE"})
  failed_runs: count($failed >= time() - $__range_s <= time()) or 0 * count($ended) or $most_failures == 0
  out: >-
    max by (node, state, reason) (sind_slurm_node_state{$scope, reason!=""}
    or sind_slurm_node_state{$scope} and on (node) sind_slurm_node_responding{$scope} == 0)
  out_at: max by (node, state, reason) (timestamp(sind_slurm_node_state{$scope})) and $out
  silent: $out * on (node) group_left () (1 - max by (node) (sind_slurm_node_responding{$scope}))
  waiting: max by (partition, reason) (sind_slurm_jobs_pending{$scope})
  waiting_at: max by (partition, reason) (timestamp(sind_slurm_jobs_pending{$scope}))
  most_waiting: max by (partition, reason) (max_over_time(sind_slurm_jobs_pending{$scope}[$__range]))

panels:
  - title: In control
    type: stat
    show: name
    by: [node]
    description: The controller whose slurmctld serves the metrics. One name is good; none means that Slurm takes no jobs.
    query: topk(1, timestamp(up{$scope, job="slurm-jobs"}) and up{$scope, job="slurm-jobs"} == 1)

  - title: Usable nodes
    type: stat
    unit: count
    description: >-
      Nodes that can run a job now, of all that Slurm knows. All of them is good. "Nodes by state" shows what
      keeps the others from it.
    queries:
      - {name: usable, query: count(($busy or $idle) and on (instance) $current) or 0 * $nodes}
      - {name: total, limit: true, query: $nodes}

  - title: Nodes out of service
    type: stat
    unit: count
    description: >-
      Zero is good. Drained includes nodes that are still draining, fail those that are failing, and a node
      can be in several of these states.
    queries:
      - {name: down, bad: 1, query: sum($slurm(slurm_nodes_down))}
      - {name: drained, warn: 1, query: sum($slurm(slurm_nodes_drained + slurm_nodes_draining))}
      - {name: fail, warn: 1, query: sum($slurm(slurm_nodes_fail)) > 0, empty: &no_fail No node is marked to fail.}

  - title: Jobs
    type: stat
    unit: count
    description: >-
      As `squeue -r` counts them, with each task of an array. Pending jobs beside free CPUs point to a hold,
      a limit or a request that no node can meet.
    queries:
      - {name: running, query: sum($slurm(slurm_jobs_running))}
      - {name: pending, query: sum($slurm(slurm_jobs_pending))}

  - title: CPUs allocated
    type: stat
    unit: count
    description: CPUs given to jobs, of all nodes' CPUs, usable or not. Near the total is good while jobs wait.
    queries:
      - {name: allocated, query: sum($slurm(slurm_node_cpus_alloc))}
      - {name: total, limit: true, query: sum($slurm(slurm_node_cpus))}

  - title: Memory allocated
    type: stat
    unit: MiB
    description: >-
      Memory given to jobs, of all nodes' RealMemory. Full memory beside free CPUs means that memory is what
      jobs wait for.
    queries:
      - {name: allocated, query: sum($slurm(slurm_node_memory_alloc_bytes))}
      - {name: total, limit: true, query: sum($slurm(slurm_node_memory_bytes))}

  - title: Nodes by state
    unit: count
    stack: true
    description: >-
      Each node once, so the stack is the number of nodes. Only idle and busy nodes can run a job now. Down
      includes nodes that are also drained or marked to fail, and reserved means a reservation for maintenance.
    queries:
      - {name: busy, color: blue, query: count($busy and on (instance) $current) or 0 * $nodes}
      - {name: idle, color: green, query: count($idle and on (instance) $current) or 0 * $nodes}
      - name: reserved, rebooting or powered down
        color: teal
        query: count(($reserved or $rebooting or $powered_down) and on (instance) $current)
        empty: No node is reserved, rebooting or powered down.
      - {name: draining, color: yellow, query: count($draining and on (instance) $current) or 0 * $nodes}
      - {name: drained, color: orange, query: count($drained and on (instance) $current) or 0 * $nodes}
      - name: fail or failing
        color: purple
        query: count($fail and on (instance) $current)
        empty: *no_fail
      - {name: down, color: red, query: count($down and on (instance) $current) or 0 * $nodes}
      - name: not responding, unknown or future
        color: gray
        query: count(($unresponsive or $unknown) and on (instance) $current)
        empty: Slurm hears from every node.

  - title: Jobs by state
    unit: count
    stack: true
    description: >-
      Each unfinished job once. A queue that drains is good; one that only grows is stuck or outrun. Jobs
      shorter than a scrape may never show here.
    queries:
      - {name: running, color: blue, query: sum($slurm(slurm_jobs_running))}
      - {name: completing, color: orange, query: sum($slurm(slurm_jobs_completing))}
      - {name: suspended, color: purple, query: sum($slurm(slurm_jobs_suspended))}
      - {name: pending, color: yellow, query: sum($slurm(slurm_jobs_pending - slurm_jobs_hold))}
      - {name: pending on hold, color: gray, query: sum($slurm(slurm_jobs_hold))}

  - title: CPUs
    unit: count
    width: 8
    description: CPUs given to jobs. A gap below the total while jobs wait is capacity that the scheduler cannot use.
    queries:
      - {name: allocated, color: blue, query: sum($slurm(slurm_node_cpus_alloc))}
      - {name: total, limit: true, query: sum($slurm(slurm_node_cpus))}

  - title: Memory
    unit: MiB
    width: 8
    description: Memory given to jobs, whether or not they use it. At the total, further jobs wait even for free CPUs.
    queries:
      - {name: allocated, color: purple, query: sum($slurm(slurm_node_memory_alloc_bytes))}
      - {name: total, limit: true, query: sum($slurm(slurm_node_memory_bytes))}

  - title: Recently finished jobs
    unit: count
    width: 8
    stack: true
    description: >-
      Finished jobs that slurmctld still remembers, for MinJobAge (300 s by default). Only completed is good.
      Failed includes timeouts, node failures and jobs out of memory.
    queries:
      - {name: completed, color: green, query: sum($slurm(slurm_jobs_completed))}
      - {name: cancelled or preempted, color: gray, query: sum($slurm(slurm_jobs_cancelled + slurm_jobs_preempted))}
      - {name: failed, color: red, query: sum($slurm($failures))}

  - title: Partitions
    type: table
    unit: count
    by: [partition]
    description: >-
      Down, drained and fail at zero is good. A node counts in each of its partitions, and so do its allocated CPUs
      and memory. A pending job that names several partitions counts in at most one.
    queries:
      - {name: Nodes, query: $slurm(slurm_partition_nodes)}
      - {name: Down, bad: 1, query: $slurm(slurm_partition_nodes_down)}
      - {name: Drained, warn: 1, query: $slurm(slurm_partition_nodes_drained + slurm_partition_nodes_draining)}
      - {name: Fail, warn: 1, query: $slurm(slurm_partition_nodes_fail) > 0, empty: *no_fail}
      - {name: CPUs allocated, query: $slurm(slurm_partition_nodes_cpus_alloc)}
      - {name: CPUs, query: $slurm(slurm_partition_cpus)}
      - {name: Memory allocated, unit: MiB, query: $slurm(slurm_partition_nodes_mem_alloc)}
      - {name: Memory, unit: MiB, query: $slurm(slurm_partition_nodes_mem_tot)}
      - {name: Running, query: $slurm(slurm_partition_jobs_running)}
      - {name: Pending, query: $slurm(slurm_partition_jobs_pending)}

  - title: Why nodes are out
    type: table
    unit: count
    width: 12
    by: [node, state, reason]
    description: >-
      Nodes that had a reason or did not answer at a scrape of this period, as in `sinfo -R`. An empty table is good.
      A row without an end still holds.
    empty: No scrape of this period saw a node with a reason.
    queries:
      - {name: Not responding, warn: 1, query: "max_over_time($silent[$__range:$__interval]) or $silent"}
      - {name: From, unit: time, query: "1000 * (min_over_time($out_at[$__range:$__interval]) or $out_at)"}
      - name: Until
        unit: time
        query: 1000 * max_over_time($out_at[$__range:$__interval]) unless $out
        empty: No node has come back.

  - title: Why jobs wait
    type: table
    unit: count
    width: 12
    by: [partition, reason]
    description: >-
      Pending jobs by the reason in `squeue`, at the scrapes of this period. Resources and Priority are a healthy queue;
      the others need a person, a time or a limit to change. A row without an end still holds.
    empty: No scrape of this period saw a pending job.
    queries:
      - {name: Jobs now, query: $waiting or 0 * $most_waiting}
      - {name: Most at once, query: $most_waiting}
      - {name: From, unit: time, query: "1000 * (min_over_time($waiting_at[$__range:$__interval]) or $waiting_at)"}
      - name: Until
        unit: time
        query: 1000 * max_over_time($waiting_at[$__range:$__interval]) unless $waiting
        empty: Jobs still wait for each reason.

  - section: Scheduler
    title: Jobs in this period
    type: stat
    unit: count
    width: 8
    summary: true
    description: >-
      Counted over the whole time range and across restarts, however short the jobs were. Equal figures are
      good. A requeued job starts again, and what happened between the last scrape and a restart is lost.
    queries:
      - {name: submitted, query: "sum(sum_over_time($delta(slurm_sdiag_jobs_submitted)[$__range:$__interval]))"}
      - {name: started, query: "sum(sum_over_time($delta(slurm_sdiag_jobs_started)[$__range:$__interval]))"}

  - title: Failed jobs
    type: stat
    unit: count
    width: 8
    description: >-
      Runs that failed, timed out, ran out of memory or lost their node. Zero is good, unless the test means them
      to fail. Where no history of jobs is kept, it is the most that slurmctld knew of at once, and reads "or more".
    queries:
      - {name: in this period, warn: 1, ended: failed, query: $failed_runs, empty: Only a bound is known.}
      - {name: or more, warn: 1, query: $most_failures unless $failed_runs, empty: The exact number is known.}

  - title: Mean cycle
    type: stat
    unit: microseconds
    width: 8
    description: >-
      As `sdiag` shows it, since the last reset. Milliseconds are good; a scheduler that takes seconds delays
      every command. Backfill reads zero until it has had jobs to plan.
    queries:
      - {name: main, query: sum($slurm(slurm_sched_mean_cycle))}
      - {name: backfill, query: sum($slurm(slurm_bf_mean_cycle))}

  - title: Jobs submitted and started
    type: bars
    unit: count
    description: New jobs in each step of the chart. Starts that follow submissions closely are good.
    queries:
      - {name: submitted, color: yellow, query: sum($delta(slurm_sdiag_jobs_submitted))}
      - {name: started, color: blue, query: sum($delta(slurm_sdiag_jobs_started))}

  - title: Last cycle
    unit: microseconds
    description: How long each scheduler's latest pass took. Flat is good; growth with the queue shows what a pass costs.
    queries:
      - {name: main, color: blue, query: sum($slurm(slurm_schedule_cycle_last))}
      - {name: backfill, color: purple, query: sum($slurm(slurm_bf_cycle_last))}

  - title: Cycles
    unit: per minute
    width: 8
    description: >-
      The main scheduler runs when jobs arrive or end, and backfill every 30 s by default while jobs wait. No
      cycles while jobs wait is bad.
    queries:
      - {name: main, color: blue, query: "60 * sum(rate(slurm_schedule_cycle_cnt{$scope}[$__rate_interval]))"}
      - {name: backfill, color: purple, query: "60 * sum(rate(slurm_bf_cycle_cnt{$scope}[$__rate_interval]))"}

  - title: Scheduler queues
    unit: count
    width: 8
    description: >-
      Jobs that each scheduler had to consider in its latest pass. Short is good. Held jobs are left out, and
      an array counts once.
    queries:
      - {name: main, color: blue, query: sum($slurm(slurm_schedule_queue_len))}
      - {name: backfill, color: purple, query: sum($slurm(slurm_bf_queue_len))}

  - title: Controller queues
    unit: count
    width: 8
    description: Messages that slurmctld has yet to deliver. Zero is good; growth means that nodes or slurmdbd do not answer.
    queries:
      - {name: to nodes, color: orange, query: sum($slurm(slurm_agent_queue_size))}
      - {name: to slurmdbd, color: teal, query: sum($slurm(slurm_slurmdbd_queue_size))}
