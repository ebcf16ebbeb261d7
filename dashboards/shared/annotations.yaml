# Marked on every chart. Each value of a query is the moment to mark, in seconds since the epoch.
# A look back may reach a deleted cluster of the same name, so the earlier moment must not precede the creation
# of the cluster. That time is read ahead, as slurmctld may be scraped before the exporter is.
- name: Power actions
  text: "power {{action}}: {{node}}"
  color: orange
  query: max by (node, action) (sind_node_power_action_timestamp_seconds{$scope})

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

# slurmctld reports 0 in its first second.
- name: Scheduler resets
  text: "scheduler totals reset on {{node}} (restart, reconfigure or midnight UTC)"
  color: gray
  query: >-
    max by (node) (max_over_time(slurm_last_proc_req_start{$scope}[1d])
    != (max_over_time(slurm_last_proc_req_start{$scope}[1d] offset $__interval)
    >= scalar(floor(max(last_over_time(sind_cluster_created_timestamp_seconds{$scope}[1d] offset -5m) <= time()))
    or vector(0))))
