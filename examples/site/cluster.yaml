# A small site with two GPU nodes, a licence, two QOS and a submit plugin. docs/guides/site.md walks through it.
kind: Cluster
name: site
nodes:
  - controller
  - db
  - {role: worker, cpus: 4, gres: "gpu:a100:2", features: [nvlink]}
  - {role: worker, cpus: 4, gres: "gpu:t4:1"}
qos:
  - {name: normal, limits: {MaxTRESPerUser: gres/gpu=2}}
  - {name: short, limits: {MaxWall: "00:10:00", MaxJobsPerUser: 1, Priority: 100, Flags: DenyOnLimit}}
accounts:
  - {name: physics, limits: {Fairshare: 3, QOS: [normal, short], DefaultQOS: normal}}
  - {name: biology, limits: {Fairshare: 1}}
users:
  - {name: alice, accounts: [physics]}
  - {name: bob, accounts: [biology]}
slurm:
  files: {job_submit.lua: job_submit.lua}
  main: |
    ClusterName=tiger
    JobSubmitPlugins=lua
    Licenses=matlab:2
    AccountingStorageEnforce=associations,limits,qos
    PriorityWeightFairshare=1000
    PriorityWeightQOS=1000
    PriorityCalcPeriod=1
    PartitionName=quick Nodes=ALL AllowQos=short
