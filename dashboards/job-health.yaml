title: Job health
description: The steps of jobs that report them, which rank holds the others up, and whether the network is why.
order: 8
pickers: [node]

# The series are the jobs' own. Ranks that wait for each other all have the same step time, so the one that holds
# them up is the one with the most time outside communication.
define:
  seconds: rate(step_seconds_total{$scope, node=~"$node"}[$__rate_interval])
  steps: rate(steps_total{$scope, node=~"$node"}[$__rate_interval])
  talking: rate(step_communication_seconds_total{$scope, node=~"$node"}[$__rate_interval])
  rank_seconds: sum by (job_id, rank, node) ($seconds)
  rank_steps: sum by (job_id, rank, node) ($steps) > 0
  rank_talking: sum by (job_id, rank, node) ($talking)
  all_seconds: sum by (job_id, rank, node) (last_over_time(step_seconds_total{$scope, node=~"$node"}[$__range]))
  all_steps: sum by (job_id, rank, node) (last_over_time(steps_total{$scope, node=~"$node"}[$__range]))
  all_talking: sum by (job_id, rank, node) (last_over_time(step_communication_seconds_total{$scope, node=~"$node"}[$__range]))
  mean: $all_seconds / ($all_steps > 0)
  own: ($all_seconds - $all_talking) / ($all_steps > 0)
  retransmits: >-
    clamp_min(rate(sind_node_tcp_retransmitted_segments_total{$scope, node=~"$node"}[$__rate_interval])
    - rate(sind_node_tcp_retransmitted_needless_segments_total{$scope, node=~"$node"}[$__rate_interval]), 0)
  stepping: timestamp(steps_total{$scope, node=~"$node"})

panels:
  - title: Steps by job
    type: table
    unit: seconds
    by: [job_id]
    description: >-
      Each job that reported in this period, from its start. A longest step near the mean is good, and so is a slowest
      rank near 100 %: that is its time outside communication against the mean of the ranks.
    empty: &none No job has reported step times.
    queries:
      - {name: Ranks, unit: count, query: "count by (job_id) (count by (job_id, rank) ($all_steps))"}
      - {name: Steps, unit: count, query: max by (job_id) ($all_steps)}
      - {name: Mean step, query: sum by (job_id) ($all_seconds) / (sum by (job_id) ($all_steps) > 0)}
      - name: Longest seen
        query: max by (job_id) (max_over_time(step_last_seconds{$scope, node=~"$node"}[$__range]))
      - name: Communication
        unit: ratio
        query: sum by (job_id) ($all_talking) / (sum by (job_id) ($all_seconds and $all_talking) > 0)
      - {name: Slowest rank, unit: ratio, warn: 1.5, query: max by (job_id) ($own) / (avg by (job_id) ($own) > 0)}

  - title: Step time by rank
    unit: seconds
    description: The mean of each rank's steps. Level lines that lie together are good; spikes or a drift upwards are bad.
    empty: *none
    queries:
      - {name: &rank "job {{job_id}} rank {{rank}} on {{node}}", query: $rank_seconds / $rank_steps}

  - title: Latest step
    unit: seconds
    description: >-
      The slowest rank's last step at each scrape, which shows spikes that a mean hides. Close to the mean is good.
      Steps between two scrapes are not seen.
    empty: No job has reported step_last_seconds.
    queries:
      - {name: &job "job {{job_id}}", query: 'max by (job_id) (step_last_seconds{$scope, node=~"$node"})'}

  - title: Time in communication
    unit: ratio
    description: >-
      The share of a step that the ranks spend exchanging data or waiting for each other. Low and level is good. If it
      climbs while no rank's own work does, the network is the cause.
    empty: &no_split No job has reported step_communication_seconds_total.
    queries:
      - {name: *job, query: sum by (job_id) ($rank_talking) / (sum by (job_id) ($rank_seconds and $rank_talking) > 0)}

  - title: Own work by rank
    unit: seconds
    description: A step without its communication. Lines that lie together are good; the one above the others keeps them all waiting.
    empty: *no_split
    queries:
      - {name: *rank, query: ($rank_seconds - $rank_talking) / $rank_steps}

  - title: Throughput by rank
    unit: per minute
    width: 8
    description: Steps that each rank completes. Level and alike is good; zero while the job runs is a hang, or a step longer than the window.
    empty: *none
    queries:
      - {name: *rank, query: "60 * sum by (job_id, rank, node) ($steps and $stepping)"}

  - title: Traffic of the jobs' nodes
    unit: bytes/s
    width: 8
    by: [node]
    description: >-
      Both directions of each node while a job reports steps there, other jobs' traffic included. Level is good; a dip
      on all of them is a stall.
    empty: *none
    query: >-
      rate(sind_node_network_receive_bytes_total{$scope, interface!~"ifb.*"}[$__rate_interval])
      + rate(sind_node_network_transmit_bytes_total{$scope}[$__rate_interval]) and on (node) $stepping

  - title: Retransmits of the jobs' nodes
    unit: per minute
    width: 8
    by: [node]
    description: >-
      TCP segments sent again while a job reports steps there, less those that the peer already had. Near zero is good;
      a climb along with the step time means loss.
    empty: *none
    query: 60 * $retransmits and on (node) $stepping

  - title: Ranks
    type: table
    unit: seconds
    by: [job_id, rank, node]
    description: Each rank from the job's start. Alike is good; sort by own work to find the rank, and the node, that the others wait for.
    empty: *none
    queries:
      - {name: Steps, unit: count, query: $all_steps}
      - {name: Mean step, query: $mean}
      - {name: Own work, query: $own}
      - {name: Communication, unit: ratio, query: $all_talking / ($all_seconds > 0)}
