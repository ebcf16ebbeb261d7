# Jobs start strictly in the order of their arrival.
kind: Cluster
name: builtin
nodes:
  - controller
  - {role: worker, count: 4, cpus: 2}
users: [alice, bob, carol]
slurm:
  main: |
    SchedulerType=sched/builtin
    SchedulerParameters=batch_sched_delay=0
