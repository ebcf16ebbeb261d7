# A later job may start first, if by its time limit it delays no earlier one.
# Slurm's default is to look for such jobs every 30 s, which is too seldom for jobs of seconds.
kind: Cluster
name: backfill
nodes:
  - controller
  - {role: worker, count: 4, cpus: 2}
users: [alice, bob, carol]
slurm:
  main: |
    SchedulerType=sched/backfill
    SchedulerParameters=batch_sched_delay=0,bf_interval=1,bf_resolution=10
