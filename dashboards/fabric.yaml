title: Fabric health
description: The five golden signals of the network between the nodes. Step time is what users feel; the other four say why.
order: 7
pickers: [node]

# Functions drop a series' name, so series that differ in nothing else get a label first. A host's adapters serve
# all of its nodes, so the node picker leaves them alone.
define:
  pauses: >-
    label_replace({$scope, __name__=~"node_ethtool_(received|transmitted)_(prio[0-7]|global)_pause"},
    "counter", "$1", "__name__", "(.+)")
  marks: sind_node_ecn_marked_packets_total{$scope, node=~"$node"}
  roce_marks: node_infiniband_np_ecn_marked_roce_packets_received_total{$scope}
  errors: >-
    label_replace({$scope, node=~"$node", __name__=~"sind_node_network_.+_errors_total"}, "counter", "$1", "__name__", "(.+)")
  rdma_errors: >-
    label_replace({$scope, __name__=~"node_infiniband_(.+_errors|symbol_error|link_downed|link_error_recovery|port_(constraint_errors|errors|discards)_.+|out_of_buffer_drops|rnr_nak_retry_.+|roce_adp_retransmits)_total"},
    "counter", "$1", "__name__", "node_infiniband_(.+)_total")
  retransmits: >-
    clamp_min(rate(sind_node_tcp_retransmitted_segments_total{$scope, node=~"$node"}[$__rate_interval])
    - rate(sind_node_tcp_retransmitted_needless_segments_total{$scope, node=~"$node"}[$__rate_interval]), 0)
  received: rate(sind_node_network_receive_bytes_total{$scope, node=~"$node"}[$__rate_interval])
  sent: rate(sind_node_network_transmit_bytes_total{$scope, node=~"$node"}[$__rate_interval])
  # Slurm's own traffic and the scrapes stay far below this on a worker. An ifb device mirrors another's traffic.
  busy: >-
    rate(sind_node_network_receive_bytes_total{$scope, node=~"$node", role="worker", interface!~"ifb.*"}[$__rate_interval])
    + $sent > 100000
  moved: >-
    sind_node_network_receive_bytes_total{$scope, node=~"$node", role="worker", interface!~"ifb.*"}
    + sind_node_network_transmit_bytes_total{$scope, node=~"$node"}
  moved_by_busy: $growth($moved) and max_over_time($busy[$__range:$__interval])
  rdma_received: rate(node_infiniband_port_data_received_bytes_total{$scope}[$__rate_interval])
  rdma_sent: rate(node_infiniband_port_data_transmitted_bytes_total{$scope}[$__rate_interval])
  rdma_busy: $rdma_received + $rdma_sent > 100000
  rdma_speed: node_infiniband_rate_bytes_per_second{$scope} > 0
  pauses_received: >-
    label_replace(rate(node_ethtool_received_global_pause{$scope}[$__rate_interval]), "class", "link", "", "")
    or label_replace(rate(node_ethtool_received_prio0_pause{$scope}[$__rate_interval]), "class", "priority 0", "", "")
    or label_replace(rate(node_ethtool_received_prio1_pause{$scope}[$__rate_interval]), "class", "priority 1", "", "")
    or label_replace(rate(node_ethtool_received_prio2_pause{$scope}[$__rate_interval]), "class", "priority 2", "", "")
    or label_replace(rate(node_ethtool_received_prio3_pause{$scope}[$__rate_interval]), "class", "priority 3", "", "")
    or label_replace(rate(node_ethtool_received_prio4_pause{$scope}[$__rate_interval]), "class", "priority 4", "", "")
    or label_replace(rate(node_ethtool_received_prio5_pause{$scope}[$__rate_interval]), "class", "priority 5", "", "")
    or label_replace(rate(node_ethtool_received_prio6_pause{$scope}[$__rate_interval]), "class", "priority 6", "", "")
    or label_replace(rate(node_ethtool_received_prio7_pause{$scope}[$__rate_interval]), "class", "priority 7", "", "")
  pauses_sent: >-
    label_replace(rate(node_ethtool_transmitted_global_pause{$scope}[$__rate_interval]), "class", "link", "", "")
    or label_replace(rate(node_ethtool_transmitted_prio0_pause{$scope}[$__rate_interval]), "class", "priority 0", "", "")
    or label_replace(rate(node_ethtool_transmitted_prio1_pause{$scope}[$__rate_interval]), "class", "priority 1", "", "")
    or label_replace(rate(node_ethtool_transmitted_prio2_pause{$scope}[$__rate_interval]), "class", "priority 2", "", "")
    or label_replace(rate(node_ethtool_transmitted_prio3_pause{$scope}[$__rate_interval]), "class", "priority 3", "", "")
    or label_replace(rate(node_ethtool_transmitted_prio4_pause{$scope}[$__rate_interval]), "class", "priority 4", "", "")
    or label_replace(rate(node_ethtool_transmitted_prio5_pause{$scope}[$__rate_interval]), "class", "priority 5", "", "")
    or label_replace(rate(node_ethtool_transmitted_prio6_pause{$scope}[$__rate_interval]), "class", "priority 6", "", "")
    or label_replace(rate(node_ethtool_transmitted_prio7_pause{$scope}[$__rate_interval]), "class", "priority 7", "", "")

panels:
  - section: The five golden signals in this period
    title: Step time
    type: stat
    unit: seconds
    width: 5
    description: >-
      The mean step since its start, of the job whose steps are the longest. The same as in earlier runs is good;
      if it has grown, look at the four signals beside it.
    empty: &no_steps No job has reported step times.
    queries:
      - name: in job {{job_id}}
        query: >-
          topk(1, sum by (job_id) (last_over_time(step_seconds_total{$scope, node=~"$node"}[$__range]))
          / (sum by (job_id) (last_over_time(steps_total{$scope, node=~"$node"}[$__range])) > 0))

  - title: Pauses
    type: stat
    unit: count
    width: 4
    description: >-
      Pause frames, PFC's and the whole link's, that adapters received and sent. Near zero is good; a steady stream
      means full buffers. A container's link has no pause frames.
    empty: &no_pauses No adapter counts pauses; that takes the hardware and node_exporter.
    queries:
      - {name: frames, query: sum($growth($pauses))}

  - title: ECN marks
    type: stat
    unit: count
    width: 5
    description: >-
      Packets that arrived with a congestion mark. Few are good, and zero is normal unless a queue on the way is set up
      to mark. Many mean overload.
    queries:
      - {name: IP packets, query: sum($growth($marks))}
      - {name: RoCE packets, query: sum($growth($roce_marks)), empty: &no_roce No RoCE adapter reports; that takes the hardware and node_exporter 1.11 or later.}

  - title: NIC errors
    type: stat
    unit: count
    width: 5
    description: >-
      Errors of the nodes' interfaces, and the growth of the RDMA ports' error counters, several of which may count
      one fault. Zero is good, and a single one is worth a look at NIC health.
    queries:
      - {name: on interfaces, warn: 1, query: sum($growth($errors))}
      - {name: on RDMA ports, warn: 1, query: sum($growth($rdma_errors)), empty: &no_rdma No RDMA port reports; that takes the hardware and node_exporter.}

  - title: Imbalance
    type: stat
    unit: ratio
    width: 5
    description: >-
      The bytes of the busiest worker's link against the mean of those that were busy, above 100 kB/s, at some time.
      100 % is even. Far more is bad under one job that treats its ranks alike, and normal under different jobs.
    empty: &no_load Fewer than two links were busy.
    queries:
      - {name: "of the mean, on {{node}}", query: "topk(1, $moved_by_busy) / on () group_left () avg($moved_by_busy) and on () count($moved_by_busy) > 1"}

  - section: Over time
    title: Step time by job
    unit: seconds
    width: 8
    description: The mean step of each job's ranks. Level is good; spikes or a drift upwards are bad. Job health has the ranks.
    empty: *no_steps
    queries:
      - name: job {{job_id}}
        query: >-
          sum by (job_id) (rate(step_seconds_total{$scope, node=~"$node"}[$__rate_interval]))
          / (sum by (job_id) (rate(steps_total{$scope, node=~"$node"}[$__rate_interval])) > 0)

  - title: Pauses by port
    unit: per minute
    width: 8
    description: >-
      Received frames stop this port, and sent ones stop the switch because the host cannot keep up. Near zero is good;
      a steady stream on many ports is a storm.
    empty: *no_pauses
    queries:
      - {name: "{{node}} {{device}} {{class}} received", query: 60 * $pauses_received}
      - {name: "{{node}} {{device}} {{class}} sent", query: 60 * $pauses_sent}

  - title: ECN marks by receiver
    unit: per minute
    width: 8
    description: Low and level is good. A climb on one receiver means a full queue on the way to it, and on all of them overload.
    queries:
      - name: "{{node}}"
        query: 60 * rate(sind_node_ecn_marked_packets_total{$scope, node=~"$node"}[$__rate_interval])
      - name: "{{node}} {{device}}/{{port}}"
        query: 60 * rate(node_infiniband_np_ecn_marked_roce_packets_received_total{$scope}[$__rate_interval])
        empty: *no_roce

  - title: NIC errors by node
    unit: per minute
    width: 8
    by: [node]
    description: Errors of the nodes' interfaces, in both directions. Zero is good. NIC health has those of RDMA ports.
    query: >-
      60 * (rate(sind_node_network_receive_errors_total{$scope, node=~"$node"}[$__rate_interval])
      + rate(sind_node_network_transmit_errors_total{$scope, node=~"$node"}[$__rate_interval]))

  - title: Retransmits by node
    unit: per minute
    width: 8
    by: [node]
    description: >-
      TCP segments sent again, less those that the peer already had. Zero is good. A container's link seldom counts an
      error, so loss shows here: on the node that loses what it sends, or on the peers of one that loses what it receives.
    query: 60 * $retransmits

  - title: Busiest link against the mean
    unit: ratio
    width: 8
    description: >-
      Among the links above 100 kB/s, both directions together. 100 % is even; one link that stays near twice the
      mean under an even job is a hot spot.
    empty: *no_load
    queries:
      - {name: workers' links, query: max($busy) / avg($busy) and count($busy) > 1}
      - {name: RDMA ports, query: max($rdma_busy) / avg($rdma_busy) and count($rdma_busy) > 1}

  - section: Links
    title: Received by link
    unit: bytes/s
    by: [node, interface]
    description: Each node's interfaces. Lines that move together are good under one job; one far above the others is a hot spot.
    query: $received

  - title: Sent by link
    unit: bytes/s
    by: [node, interface]
    description: Each node's interfaces. Lines that move together are good under one job; one that is flat below the others is throttled.
    query: $sent

  - section: RDMA
    title: Use of RDMA ports
    unit: ratio
    width: 8
    description: Traffic against the port's signalling rate. Even use is good; one port near 100 % beside idle ones is a bad spread of flows.
    empty: *no_rdma
    queries:
      - {name: "{{node}} {{device}}/{{port}} received", query: $rdma_received / $rdma_speed}
      - {name: "{{node}} {{device}}/{{port}} sent", query: $rdma_sent / $rdma_speed}

  - title: Congestion notifications
    unit: per minute
    width: 8
    description: >-
      CNPs that a receiver sent for marked packets, and that a sender obeyed or ignored. Sent and handled in step with
      the marks is good; ignored ones mean that congestion control is off.
    empty: *no_roce
    queries:
      - name: "{{node}} {{device}}/{{port}} sent"
        query: 60 * rate(node_infiniband_np_cnp_packets_sent_total{$scope}[$__rate_interval])
      - name: "{{node}} {{device}}/{{port}} handled"
        query: 60 * rate(node_infiniband_rp_cnp_packets_handled_total{$scope}[$__rate_interval])
      - name: "{{node}} {{device}}/{{port}} ignored"
        query: 60 * rate(node_infiniband_rp_cnp_ignored_packets_received_total{$scope}[$__rate_interval])

  - title: Waiting to send
    unit: per minute
    width: 8
    description: >-
      Ticks of the adapter's clock in which a port had data and could not send. Near zero is good; a climb means
      back pressure. Compare only adapters of one kind.
    empty: *no_rdma
    queries:
      - name: "{{node}} {{device}}/{{port}}"
        query: 60 * rate(node_infiniband_port_transmit_wait_total{$scope}[$__rate_interval])
