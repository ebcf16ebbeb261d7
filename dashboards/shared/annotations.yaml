# Marked on every chart. Each value of a query is the moment to mark, in seconds since the epoch.
# A look back may reach a deleted cluster of the same name, so the earlier moment must not precede the creation
# of the cluster. That time is read ahead, as slurmctld may be scraped before the exporter is.
- name: Power actions
  text: "power {{action}}: {{node}}"
  color: orange
  query: max by (node, action) (sind_node_power_action_timestamp_seconds{$scope})

- name: Applied changes
  text: "sind apply: {{outcome}}"
  color: teal
  query: max by (number, outcome) (sind_cluster_apply_timestamp_seconds{$scope})

# Only the controller in control reports a snapshot time, so the newest one names it.
- name: Takeovers
  text: "{{node}} took control"
  color: purple
  query: >-
    topk(1, max by (node) (last_over_time(slurm_sched_stats_timestamp{$scope}[1d])))
    unless topk(1, max by (node) (last_over_time(slurm_sched_stats_timestamp{$scope}[1d] offset $__interval)))
    and on () last_over_time(slurm_sched_stats_timestamp{$scope}[1d] offset $__interval)
    >= scalar(floor(max(last_over_time(sind_cluster_created_timestamp_seconds{$scope}[1d] offset -5m) <= time()))
    or vector(0))

# The first scrape that saw the reason. The look back bridges scrapes that failed.
- name: Node states
  text: "{{node}} out of service: {{reason}}"
  color: orange
  query: >-
    max by (node, reason) (timestamp(sind_slurm_node_state{$scope, reason!=""}))
    unless max by (node, reason) (last_over_time(sind_slurm_node_state{$scope, reason!=""}[5m] offset $__interval))

# slurmctld reports 0 in its first second. It also resets its totals within a minute after midnight UTC, which is
# no event. No metric tells the other causes apart, but the report finds them in the logs.
- name: Scheduler resets
  text: "slurmctld on {{node}} restarted, was reconfigured or got sdiag --reset"
  color: gray
  query: >-
    max by (node) (max_over_time(slurm_last_proc_req_start{$scope}[1d])
    unless max_over_time(slurm_last_proc_req_start{$scope}[1d]) % 86400 < 60)
    and max by (node) (max_over_time(slurm_last_proc_req_start{$scope}[1d])
    != (max_over_time(slurm_last_proc_req_start{$scope}[1d] offset $__interval)
    >= scalar(floor(max(last_over_time(sind_cluster_created_timestamp_seconds{$scope}[1d] offset -5m) <= time()))
    or vector(0))))
