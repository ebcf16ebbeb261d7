title: Queue
panels:
  - title: Held jobs
    type: stat
    queries:
      - {name: held, warn: 1, query: sum($slurm(slurm_jobs_hold))}
  - title: Requests
    by: [node]
    query: 60 * rate(app_requests_total{$scope}[$__rate_interval])
