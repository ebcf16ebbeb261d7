title: NIC health
description: Loss and errors on each node's interfaces, and on the host's adapters where node_exporter reports them.
order: 9
pickers: [node]

# `rdma_errors` is the same as in fabric.yaml.
define:
  faults: >-
    label_replace({$scope, node=~"$node", __name__=~"sind_node_network_.+_(errors|drops)_total"},
    "counter", "$1", "__name__", "sind_node_network_(.+)_total")
  again: sind_node_tcp_retransmitted_segments_total{$scope, node=~"$node"}
  late: sind_node_tcp_out_of_order_segments_total{$scope, node=~"$node"}
  rdma_errors: >-
    label_replace({$scope, __name__=~"node_infiniband_(.+_errors|symbol_error|link_downed|link_error_recovery|port_(constraint_errors|errors|discards)_.+|out_of_buffer_drops|rnr_nak_retry_.+|roce_adp_retransmits)_total"},
    "counter", "$1", "__name__", "node_infiniband_(.+)_total")
  needless: sind_node_tcp_retransmitted_needless_segments_total{$scope, node=~"$node"}
  retransmits: >-
    clamp_min(rate(sind_node_tcp_retransmitted_segments_total{$scope, node=~"$node"}[$__rate_interval])
    - rate(sind_node_tcp_retransmitted_needless_segments_total{$scope, node=~"$node"}[$__rate_interval]), 0)
  port_state: node_infiniband_state_id{$scope}
  interfaces: node_ethtool_info{$scope}
  adapters: node_infiniband_info{$scope}

panels:
  - title: TCP in this period
    type: stat
    unit: count
    width: 8
    description: >-
      Segments that the nodes sent again, and that reached them after a gap. Near zero is good. A retransmit is
      needless if the peer already had the segment, which a busy host causes without any loss.
    queries:
      - {name: retransmitted, query: sum($growth($again))}
      - {name: of them needless, query: sum($growth($needless))}
      - {name: out of order, query: sum($growth($late))}

  - title: RDMA ports
    type: stat
    unit: count
    width: 8
    description: >-
      Ports that are active now and those that are not, and the growth of their error counters in this period. No errors
      are good. A port without a cable is not active, and is no fault.
    empty: &no_rdma No RDMA port reports; that takes the hardware and node_exporter.
    queries:
      - {name: active, query: sum($port_state == bool 4)}
      - {name: not active, query: sum($port_state != bool 4)}
      - {name: errors, query: sum($growth($rdma_errors))}

  - title: Versions in use
    type: stat
    unit: count
    width: 8
    description: >-
      The most versions of any one driver, and of the firmware of any one model of RDMA adapter. One is good; a mix is a
      common cause of faults that only some pairs of hosts have.
    empty: No adapter reports its versions; that takes node_exporter.
    queries:
      - {name: of a driver, warn: 2, query: "max(count by (driver) (count by (driver, version) ($interfaces)))"}
      - {name: of a firmware, warn: 2, query: "max(count by (board_id, hca_type) (count by (board_id, hca_type, firmware_version) ($adapters)))"}

  - section: The nodes' interfaces
    title: Retransmitted share
    unit: ratio
    width: 8
    by: [node]
    description: >-
      Retransmits among the TCP segments that a node sent, both without the needless ones. Below 0.1 % is good. On a quiet
      node a single one is a large share, so read it with the rate in Fabric health.
    query: $retransmits / ($retransmits + rate(sind_node_tcp_sent_segments_total{$scope, node=~"$node"}[$__rate_interval]) > 0)

  - title: Out-of-order segments
    unit: per minute
    width: 8
    by: [node]
    description: TCP segments that arrived after a gap. Zero is good; more means loss or reordering on the way to this node.
    query: 60 * rate(sind_node_tcp_out_of_order_segments_total{$scope, node=~"$node"}[$__rate_interval])

  - title: Dropped packets
    unit: per minute
    width: 8
    by: [node, interface]
    description: >-
      What each interface dropped, in both directions. Zero is good, and a climb means a full buffer. What a queueing
      discipline or a firewall drops is not in it.
    query: >-
      60 * (rate(sind_node_network_receive_drops_total{$scope, node=~"$node"}[$__rate_interval])
      + rate(sind_node_network_transmit_drops_total{$scope, node=~"$node"}[$__rate_interval]))

  - title: Interfaces now
    type: table
    width: 14
    by: [node, interface]
    description: The traffic of each interface. Alike on the workers of one job is good; one that only sends or only receives is a place to look.
    queries:
      - name: Received
        unit: bytes/s
        query: >-
          rate(sind_node_network_receive_bytes_total{$scope, node=~"$node"}[$__rate_interval])
          and on (node) sind_node_up{$scope} == 1
      - name: Sent
        unit: bytes/s
        query: >-
          rate(sind_node_network_transmit_bytes_total{$scope, node=~"$node"}[$__rate_interval])
          and on (node) sind_node_up{$scope} == 1
      - name: Packets in
        unit: per minute
        query: >-
          60 * rate(sind_node_network_receive_packets_total{$scope, node=~"$node"}[$__rate_interval])
          and on (node) sind_node_up{$scope} == 1
      - name: Packets out
        unit: per minute
        query: >-
          60 * rate(sind_node_network_transmit_packets_total{$scope, node=~"$node"}[$__rate_interval])
          and on (node) sind_node_up{$scope} == 1

  - title: Errors and drops of interfaces
    type: table
    unit: count
    width: 10
    by: [node, interface, counter]
    description: The counters that grew in this period. An empty table is good; one node that stands out is the place to look.
    empty: No interface has counted an error or a drop.
    queries:
      - {name: Grew by, query: $growth($faults) > 0}

  - section: Adapters
    title: RDMA retransmits and timeouts
    unit: per minute
    width: 8
    description: >-
      Zero is good on a lossless fabric, and a single one is a flag. Retransmits and sequence errors mean lost packets;
      timeouts mean that a peer did not answer at all. Packets out of sequence are normal only with adaptive routing.
    empty: &no_counters No RDMA port reports this; that takes the hardware and node_exporter 1.11 or later.
    queries:
      - name: "{{node}} {{device}}/{{port}} retransmits"
        query: 60 * rate(node_infiniband_roce_adp_retransmits_total{$scope}[$__rate_interval])
      - name: "{{node}} {{device}}/{{port}} sequence errors"
        query: 60 * rate(node_infiniband_packet_sequence_errors_total{$scope}[$__rate_interval])
      - name: "{{node}} {{device}}/{{port}} timeouts"
        query: 60 * rate(node_infiniband_local_ack_timeout_errors_total{$scope}[$__rate_interval])
      - name: "{{node}} {{device}}/{{port}} out of sequence"
        query: 60 * rate(node_infiniband_out_of_sequence_packets_received_total{$scope}[$__rate_interval])

  - title: Completion queue errors
    unit: per minute
    width: 8
    description: Work requests that ended in an error, on either side. Zero is good; a job that is killed causes a burst, and a steady stream is bad.
    empty: *no_counters
    queries:
      - name: "{{node}} {{device}}/{{port}} requester"
        query: 60 * rate(node_infiniband_req_cqes_errors_total{$scope}[$__rate_interval])
      - name: "{{node}} {{device}}/{{port}} responder"
        query: 60 * rate(node_infiniband_resp_cqes_errors_total{$scope}[$__rate_interval])

  - title: Lost at the adapter
    unit: per minute
    width: 8
    description: >-
      Zero is good. Out of buffer means that the receiver posted too few buffers, discards that the port's own were
      full, and CRC errors a bad cable or optic.
    empty: No adapter reports this; that takes the hardware and node_exporter.
    queries:
      - name: "{{node}} {{device}}/{{port}} out of buffer"
        query: 60 * rate(node_infiniband_out_of_buffer_drops_total{$scope}[$__rate_interval])
      - name: "{{node}} {{device}} discards"
        query: 60 * rate(node_ethtool_received_discards_phy{$scope}[$__rate_interval])
      - name: "{{node}} {{device}} CRC errors"
        query: 60 * rate(node_ethtool_received_crc_errors_phy{$scope}[$__rate_interval])

  - title: State of RDMA ports
    type: timeline
    by: [node, device, port]
    description: Unbroken green is good. A port that changes between active and down has a bad cable, optic or switch port.
    empty: *no_rdma
    queries:
      - {name: "{{node}} {{device}}/{{port}}", query: "max by (node, device, port) ($port_state)"}
    states:
      - {value: 4, text: active, color: green}
      - {value: 5, text: deferred, color: teal}
      - {value: 3, text: armed, color: yellow}
      - {value: 2, text: initializing, color: orange}
      - {value: 1, text: down, color: red}

  - title: Errors of RDMA ports
    type: table
    unit: count
    width: 12
    by: [node, device, port, counter]
    description: The counters that grew in this period; a virtual function is a device of its own. An empty table is good, and any row is a flag.
    empty: No error counter has grown, or no RDMA port reports.
    queries:
      - {name: Grew by, warn: 1, query: $growth($rdma_errors) > 0}

  - title: Drivers
    type: table
    unit: count
    width: 12
    by: [driver, version, firmware_version, node]
    description: What ethtool says of each interface. One version of each driver is good; a node with another one is the first suspect.
    empty: No interface reports its driver; that takes node_exporter's ethtool collector.
    queries:
      - {name: Interfaces, query: $interfaces}

  - title: RDMA firmware
    type: table
    unit: count
    width: 12
    by: [hca_type, board_id, firmware_version, node]
    description: One version for each board is good; a node with another one is the first suspect.
    empty: *no_rdma
    queries:
      - {name: Adapters, query: $adapters}
