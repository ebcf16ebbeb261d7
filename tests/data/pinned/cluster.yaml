# Every key that reaches a config of Slurm or of the stack.
kind: Cluster
name: all
realm: pin
defaults: {cpus: 2, memory: 1g, tmpSize: 128m}
nodes:
  - {role: controller, backupController: true}
  - db
  - api
  - submitter
  - {role: worker, cpus: 4, memory: 2g}
  - {role: worker, managed: false}
storage:
  dataStorage: {type: volume, mountPath: /scratch}
slurm:
  main:
    10-ports: |
      SlurmctldPort=7817
      SlurmdPort=7818
    20-partitions: PartitionName=short Nodes=ALL MaxTime=5
  cgroup: ConstrainCores=yes
  gres: AutoDetect=off
  topology: SwitchName=s0 Nodes=worker-0
  plugstack: optional /scratch/plugin.so
  slurmdbd: DbdPort=7819
users:
  - alice
  - {name: bob, uid: 1500, accounts: [physics, chemistry]}
watchdog: true
validation:
  checks: [{name: scratch, run: test -w /scratch, timeout: 10s}]
  periodic: {suite: quick, every: 10m}
monitoring:
  interval: 5s
  targets:
    - {name: app, port: 9100, path: /stats, nodes: [worker]}
    - {name: license, port: 9200, host: license.example.org}
  dashboards: [queue.yaml]
  remoteWrite:
    url: https://mimir.example.org/api/v1/push
    tenant: hpc
    username: ci
    password: {env: PINNED_SECRET}
    labels: {suite: scheduler}
  lokiPush:
    url: https://loki.example.org/loki/api/v1/push
    token: {env: PINNED_SECRET}
  alertmanager: https://alerts.example.org:9093
