# The cluster of sind demo.
kind: Cluster
name: demo
monitoring:
  interval: 2s
nodes:
  - controller
  - db
  - {role: worker, count: 4, cpus: 2}
users:
  - {name: alice, accounts: [physics]}
  - {name: bob, accounts: [physics]}
  - {name: carol, accounts: [biology]}
  - {name: dave, accounts: [chemistry]}
slurm:
  main: |
    SchedulerParameters=batch_sched_delay=0,bf_interval=5,sched_interval=2
    PartitionName=short Nodes=worker-[2-3] MaxTime=5
