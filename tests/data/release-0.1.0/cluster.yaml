kind: Cluster
name: dev
monitoring: {interval: 5s}
nodes: [controller, db, worker: 3]
users: [{name: alice, accounts: [physics]}]
storage: {dataStorage: {type: volume}}
slurm: {main: "MaxJobCount=500"}
watchdog: {maxRestarts: 2}
validation:
  checks: [{name: scratch, run: "test ! -e /tmp/broken", timeout: 10s}]
  periodic: {suite: quick, every: 10m}
