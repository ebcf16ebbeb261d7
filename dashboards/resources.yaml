title: GPUs, licences and QOS
description: Who holds the cluster's GPUs, other generic resources and licences, and how QOS and fair share divide it.
order: 6

# Two controllers report the same series for a moment after a takeover.
define:
  has: max by (node, gres, type) (sind_slurm_node_gres{$scope})
  used: max by (node, gres, type) (sind_slurm_node_gres_alloc{$scope})
  gpus: max by (node, type) (sind_slurm_node_gres{$scope, gres="gpu"})
  gpus_used: max by (node, type) (sind_slurm_node_gres_alloc{$scope, gres="gpu"})
  held: max by (username, account, qos, gres, type) (sind_slurm_jobs_gres_alloc{$scope})
  gpus_held: max by (username, account, qos, type) (sind_slurm_jobs_gres_alloc{$scope, gres="gpu"})
  licenses: max by (license) (sind_slurm_licenses{$scope})
  licenses_used: max by (license) (sind_slurm_licenses_used{$scope})
  qos_running: max by (qos) (sind_slurm_qos_jobs_running{$scope})
  qos_cpus: max by (qos) (sind_slurm_qos_cpus_alloc{$scope})
  qos_pending: max by (qos, reason) (sind_slurm_qos_jobs_pending{$scope})
  qos_limited: max by (qos, reason) (sind_slurm_qos_jobs_pending{$scope, reason=~"QOS.+|Max.+PerAccount"})

panels:
  - title: GPUs allocated
    type: stat
    width: 8
    unit: count
    description: >-
      GPUs given to jobs, of all nodes' GPUs, usable or not. Near the total is good while jobs wait for them.
      This is what Slurm has allocated, and says nothing of how busy a GPU is.
    empty: &no_gpus No worker has a GPU, or Slurm did not answer. In the cluster file, a worker's key gres takes a value such as gpu:a100:2.
    queries:
      - {name: allocated, query: sum($gpus_used)}
      - {name: total, limit: true, query: sum($gpus)}

  - title: GRES by type
    type: table
    unit: count
    width: 16
    by: [gres, type]
    description: The generic resources of all nodes. Free ones, while jobs wait for that type, are capacity that goes unused.
    empty: &no_gres No worker has a generic resource, or Slurm did not answer. In the cluster file, give a worker the key gres.
    queries:
      - {name: Allocated, query: $used}
      - {name: Total, query: $has}

  - title: GPUs by type
    <<: &gpus {unit: count, width: 8, stack: true}
    description: Allocated GPUs. A gap below the total while jobs wait for GPUs is capacity that the scheduler cannot use.
    empty: *no_gpus
    queries:
      - {name: "{{type}}", query: sum by (type) ($gpus_used)}
      - {name: total, limit: true, query: sum($gpus)}

  - title: GPUs by user
    <<: *gpus
    by: [username]
    description: GPUs of running and suspended jobs. Good is a split that matches the policy under test.
    empty: No scrape of this period saw a job with a GPU.
    query: $gpus_held

  - title: GPUs by account
    <<: *gpus
    by: [account]
    description: GPUs of running and suspended jobs. A flat top while jobs wait may be a limit.
    empty: No scrape of this period saw a job with a GPU and an account.
    query: max by (username, account, qos, type) (sind_slurm_jobs_gres_alloc{$scope, gres="gpu", account!=""})

  - title: GRES by node
    type: table
    unit: count
    width: 12
    by: [node, gres, type]
    description: >-
      Each generic resource, as Gres and GresUsed in `sinfo`. Free ones on a node without free CPUs or memory
      are stranded.
    empty: *no_gres
    queries:
      - {name: Allocated, query: $used}
      - {name: Total, query: $has}

  - title: GRES by user
    type: table
    unit: count
    width: 12
    by: [username, account, gres, type]
    description: >-
      What running and suspended jobs were given, which is all of a node's for an exclusive job. One user with everything, while
      others wait, may call for a limit.
    empty: The latest scrape saw no job with a generic resource.
    queries:
      - {name: Allocated, query: $held}

  - title: GRES allocated by node
    unit: ratio
    width: 24
    by: [node, gres]
    description: The share of each node's generic resources that jobs hold. A node that stays at zero while jobs wait is bad.
    empty: *no_gres
    query: sum by (node, gres) ($used) / (sum by (node, gres) ($has) > 0)

  - section: Licences
    title: Licences now
    type: table
    unit: count
    width: 12
    by: [license]
    description: As `scontrol show licenses` lists them. With none free, jobs wait with the reason Licenses.
    empty: &no_licenses The cluster has no licences, or Slurm did not answer. In slurm.main, a line such as Licenses=matlab:4 adds some.
    queries:
      - {name: Used, query: $licenses_used}
      - {name: Reserved, query: "max by (license) (sind_slurm_licenses_reserved{$scope})"}
      - {name: Free, query: "max by (license) (sind_slurm_licenses_free{$scope})"}
      - {name: Total, query: $licenses}

  - title: Licences used
    unit: count
    description: Licences that jobs hold. One that stays at its total is what jobs wait for.
    empty: *no_licenses
    queries:
      - {name: "{{license}}", query: $licenses_used}
      - {name: "total {{license}}", limit: true, query: $licenses}

  - section: QOS
    title: QOS now
    type: table
    unit: count
    width: 12
    by: [qos]
    description: >-
      As `squeue -r` counts them. Jobs that a limit holds back are pending with a reason such as
      QOSMaxJobsPerUserLimit, which is good if the limit was meant for them.
    empty: &no_qos The scrapes show no running or pending job of a QOS. A QOS needs a db node.
    queries:
      - {name: Running, query: $qos_running}
      - {name: Pending, query: sum by (qos) ($qos_pending) or 0 * $qos_running}
      - {name: Held by a limit, query: sum by (qos) ($qos_limited) or 0 * $qos_running}
      - {name: CPUs, query: $qos_cpus}
      - {name: GPUs, query: sum by (qos) ($gpus_held) or 0 * $qos_running and on () $gpus, empty: *no_gpus}

  - title: Jobs held by a QOS limit
    unit: count
    stack: true
    by: [qos, reason]
    description: Pending jobs by the limit that holds them back. A band that never shrinks may be a job that can never start.
    empty: No scrape of this period saw a job that a QOS held back.
    query: $qos_limited

  - title: Running jobs by QOS
    <<: &by_qos {unit: count, width: 8, stack: true, by: [qos], empty: *no_qos}
    description: A share for every QOS with work is good; a flat top while its jobs wait is a limit.
    query: $qos_running

  - title: Pending jobs by QOS
    <<: *by_qos
    description: Held jobs and each task of an array count. The band of a QOS with a high priority should shrink first.
    query: $qos_pending

  - title: CPUs by QOS
    <<: *by_qos
    description: CPUs of running jobs. Good is a split that matches the policy under test.
    query: $qos_cpus

  - section: Fair share
    title: Shares now
    type: table
    by: [account, username, partition]
    description: >-
      As `sshare -a` lists them. Usage near the share is good while everybody has work. Slurm adds up the usage
      only every PriorityCalcPeriod, which is 5 minutes by default.
    empty: &no_shares The cluster has no db node, which fair share needs, or Slurm did not answer.
    queries:
      - {name: Shares, unit: count, query: "max without (node, instance) (sind_slurm_share_raw_shares{$scope})"}
      - {name: Share, unit: ratio, query: "max without (node, instance) (sind_slurm_share_norm_shares{$scope})"}
      - {name: Raw usage, unit: count, query: "max without (node, instance) (sind_slurm_share_raw_usage{$scope})"}
      - {name: Effective usage, unit: ratio, query: "max without (node, instance) (sind_slurm_share_effective_usage{$scope})"}
      - {name: Fair-share factor, query: "max without (node, instance) (sind_slurm_share_factor{$scope})"}

  - title: Fair-share factor by user
    by: [username, account, partition]
    description: From 0 to 1. It should fall for a user who has had more than their share, and their jobs then wait longer.
    empty: *no_shares
    query: max without (node, instance) (sind_slurm_share_factor{$scope})

  - title: Usage against share by account
    unit: ratio
    description: Each account's effective usage, and its share. An account above its own line gives way to the others.
    empty: *no_shares
    queries:
      - name: "{{account}}"
        query: max by (account) (sind_slurm_share_effective_usage{$scope, username="", account!="root"})
      - name: "share of {{account}}"
        limit: true
        query: max by (account) (sind_slurm_share_norm_shares{$scope, username="", account!="root"})
