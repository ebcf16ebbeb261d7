title: Jobs
description: What ran where and when, how long it waited, and what it used of what it asked for.
order: 5

# A run is recorded when it ends, so its own times place it here, not the time of a scrape.
# Ids start again in a new cluster of the same name. The label cluster_created keeps its runs apart; a running
# job has no such label, so it is matched only with runs that had started by then.
# Processes that outlive their run are completing, until slurmctld says that no job is: then they are a new run's.
# The offset lets the exporter see them gone first.
define:
  submit: $recorded(sind_job_record_submit_time_seconds{$scope})
  start: $recorded(sind_job_record_start_time_seconds{$scope})
  end: $recorded(sind_job_record_end_time_seconds{$scope})
  cpus: $recorded(sind_job_record_cpus{$scope})
  memory: $recorded(sind_job_record_memory_requested_bytes{$scope})
  cpu_exact: max without (source, lower_bound) ($recorded(sind_job_record_cpu_seconds{$scope, lower_bound="false"}))
  cpu_least: max without (source, lower_bound) ($recorded(sind_job_record_cpu_seconds{$scope, lower_bound="true"})) unless $cpu_exact
  peak_exact: max without (source, lower_bound) ($recorded(sind_job_record_memory_peak_bytes{$scope, lower_bound="false"}))
  peak_least: max without (source, lower_bound) ($recorded(sind_job_record_memory_peak_bytes{$scope, lower_bound="true"})) unless $peak_exact
  in_range: $end >= time() - $__range_s <= time()
  listed: topk(200, $in_range)
  # Runs that an earlier release recorded have no elapsed time.
  elapsed: $recorded(sind_job_record_elapsed_seconds{$scope}) or $end - $start
  wait: floor($start) - $submit
  outcome: >-
    $recorded(sind_job_record_node_info{$scope, state="COMPLETED"})
    or 3 * $recorded(sind_job_record_node_info{$scope, state=~"CANCELLED|REQUEUED|PREEMPTED"})
    or 4 * $recorded(sind_job_record_node_info{$scope})
  # Most runs are too short to be sampled. They are left out first, which Prometheus does once and not at each step.
  sampled: $recorded(sind_job_processes{$scope})
  last_end: max by (job_id) (($end and on (job_id) $sampled) and floor($start and on (job_id) $sampled) <= time())
  none_completing: timestamp(slurm_jobs_completing{$scope}) and slurm_jobs_completing{$scope} == 0
  all_completed: max(max_over_time($none_completing[$__range:$__interval] offset 15s)) or vector(0)
  unrecorded: >-
    sind_job_processes{$scope} unless on (job_id)
    (timestamp(sind_job_processes{$scope}) <= on (job_id) group_left () ($last_end + 1))
  # By default a run's processes are gone within 90 s, and Slurm starts a requeued job after 120 s at the earliest.
  just_ended: $last_end > time() - 120
  running: 0 * ($unrecorded and on (job_id) $just_ended + 1 >= scalar($all_completed)) or 2 + 0 * $unrecorded
  latest: topk by (job_id) (1, max by (job_id, array_task) ($end and on (job_id) $sampled))
  running_tasks: $running * on (job_id) group_left (array_task) (sgn($latest) or on (job_id) group by (job_id) (sind_job_processes{$scope}))
  many: topk(1000, $end)
  few: topk(30, $end)

panels:
  - title: Runs ended
    type: stat
    unit: count
    width: 8
    description: Runs that ended in this period; a requeued job has several. Good is that all which should have completed did.
    empty: &none No end of a job is recorded for this period; `sind job list` warns if the cluster keeps no history.
    queries:
      - {name: in all, ended: all, query: count($in_range)}
      - name: not completed
        ended: not completed
        query: count($in_range unless $recorded(sind_job_record_end_time_seconds{$scope, state="COMPLETED"})) or 0 * count($in_range)

  - title: Wait
    type: stat
    unit: seconds
    width: 8
    description: From submit to start, holds and dependencies included. A second or two is good on an idle cluster.
    empty: &none_ran No run of a job is recorded for this period; `sind job list` warns if the cluster keeps no history.
    queries:
      - {name: median, query: "quantile(0.5, $wait and $in_range)"}
      - {name: longest, query: max($wait and $in_range)}

  - title: CPU time used of allocated
    type: stat
    unit: ratio
    width: 8
    description: Over the runs whose CPU time was measured in full. Near 100 % is good; near zero, jobs sleep or ask for too many CPUs.
    empty: No run with a full measurement is recorded for this period.
    query: sum($cpu_exact and $in_range) / (sum($cpus * $elapsed and $cpu_exact and $in_range) > 0)

  - title: Jobs by node
    type: timeline
    fine: true
    width: 24
    by: [node]
    description: >-
      When each node had a job, for the last 1,000 runs; where jobs overlap, the worst outcome shows.
      Green without gaps while jobs wait is good. Red on one node alone points at that node.
    empty: *none_ran
    query: >-
      max by (node) ($running or (($outcome and ignoring (node, role) $many) and ignoring (node, role)
      ($many >= time() and ($start and $many) < time() + $__interval)))
    states: &states
      - {value: 0, text: completing, color: purple}
      - {value: 1, text: completed, color: green}
      - {value: 2, text: running, color: blue}
      - {value: 3, text: cancelled or requeued, color: yellow}
      - {value: 4, text: failed or killed, color: red}

  - title: Each job
    type: timeline
    fine: true
    width: 24
    by: [node, job_id]
    description: >-
      The last 30 runs and those still running, a row for each node and job. Bars that follow each other closely are good;
      a pause with jobs pending is the scheduler's.
    empty: *none_ran
    queries:
      - name: "{{node}} job {{job_id}}"
        query: >-
          max by (node, job_id) ($task_ids($running_tasks or (($outcome and ignoring (node, role) $few)
          and ignoring (node, role) ($few >= time() and ($start and $few) < time() + $__interval))))
    states: *states

  - title: Longest wait by user
    type: bars
    unit: seconds
    width: 24
    by: [username]
    description: Of the ended runs that started in each step. Level bars are good; bars that climb mean that the queue grows.
    empty: *none_ran
    query: max by (username) ($wait and $start > time() - $__interval <= time())

  - section: Asked against used
    title: Runs
    type: table
    by: [job_id, run, name, username, state, cluster_created, sluid]
    description: >-
      The last 200 runs. Use close to the request is good. Memory is for one node, and a figure under "at least" is a
      lower bound. An empty cell was not measured; `sind job status` also asks sacct and the samples.
    empty: *none
    queries:
      - {name: Start, unit: time, query: $task_ids(1000 * ($start and $listed))}
      - {name: End, unit: time, query: $task_ids(1000 * $listed)}
      - {name: Wait, unit: seconds, query: $task_ids($wait and $listed)}
      - {name: Elapsed, unit: seconds, query: $task_ids($elapsed and $listed)}
      - {name: CPUs, unit: count, query: $task_ids($cpus and $listed)}
      - {name: CPU time, unit: seconds, query: $task_ids($cpu_exact and $listed)}
      - {name: CPU time at least, unit: seconds, query: $task_ids($cpu_least and $listed)}
      - {name: CPU use, unit: ratio, query: $task_ids($cpu_exact / ($cpus * $elapsed > 0) and $listed)}
      - {name: Memory asked, unit: bytes, query: $task_ids($memory and $listed)}
      - {name: Peak, unit: bytes, query: $task_ids($peak_exact and $listed)}
      - {name: Peak at least, unit: bytes, query: $task_ids($peak_least and $listed)}
