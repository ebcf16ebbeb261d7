name: Test

on:
  push:
    branches: [main]
  pull_request:
  # Users build from today's Debian, which can break the images without a commit here.
  schedule:
    - cron: "17 4 * * 1"
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.event_name }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  tests:
    name: All tiers
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    env:
      SIND_OFFLINE: "0"
    steps:
      - uses: actions/checkout@v6
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - name: Install actionlint
        run: |
          go install github.com/rhysd/actionlint/cmd/actionlint@v1.7.12
          echo "$(go env GOPATH)/bin" >> "$GITHUB_PATH"
      # tests/full would skip without these images, so a failure to pull them fails the job.
      - name: Get the full stack's images
        run: |
          pip install --quiet .
          sind images build --stack full
      - name: Take Loki and Alloy out of their images, for the tests that run them as programs
        shell: bash
        run: |
          take() {
            image=$(sind images list -o json | jq -er --arg name "$1" '.images[] | select(.name == $name) | .image')
            container=$(docker create "$image")
            docker cp --follow-link "$container:$2" "$RUNNER_TEMP/$1"
            docker rm --volumes "$container"
            "$RUNNER_TEMP/$1" --version
            echo "$3=$RUNNER_TEMP/$1" >> "$GITHUB_ENV"
          }
          take loki /usr/bin/loki SIND_TEST_LOKI
          take alloy /bin/alloy SIND_TEST_ALLOY_PARSER
      - name: Check Alloy's config with its own validator
        run: |
          sind render --monitoring --stack full --out "$RUNNER_TEMP"/files
          cp "$RUNNER_TEMP"/files/stack/live/alloy/clusters.alloy "$RUNNER_TEMP/files/stack/alloy/etc/alloy/sind/"
          "$RUNNER_TEMP/alloy" validate "$RUNNER_TEMP/files/stack/alloy/etc/alloy/sind"
      - run: scripts/test
        env:
          SIND_TEST_SCREENSHOTS: ${{ runner.temp }}/screenshots
      - name: Keep the pictures of Grafana's dashboards
        if: always()
        uses: actions/upload-artifact@v6
        with:
          name: dashboards
          path: ${{ runner.temp }}/screenshots
          if-no-files-found: error

  first-build:
    name: A user's first build, from ${{ matrix.base }}
    if: github.event_name == 'schedule' || github.event_name == 'workflow_dispatch'
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    strategy:
      fail-fast: false
      matrix:
        include:
          - { base: Debian's image, offline: "0" }
          - { base: a bootstrap, offline: "1" }
    env:
      SIND_OFFLINE: ${{ matrix.offline }}
    steps:
      - uses: actions/checkout@v6
      - run: scripts/quickstart --stack lite
      - name: Build the MPI image, run a job, and show what Debian gave
        run: |
          . .venv/bin/activate
          sind images build mpi
          sind exec -- srun hostname
          sind images list -o json

  action:
    name: The Action, with the full stack
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v6
      - uses: ./
        id: sind
        with:
          clusters: |
            - kind: Cluster
              monitoring: true
              nodes: [controller, worker: 2]
      - name: Run a job, and ask the stack
        env:
          GRAFANA: ${{ steps.sind.outputs.grafana-url }}
        run: |
          sind exec -- srun -N2 hostname
          curl -fsS "$GRAFANA/api/health"
          LOKI=http://$(sind get monitoring -o json | jq -r '.services[] | select(.name == "loki") | .ip'):3100
          curl -fsSG "$LOKI/loki/api/v1/query_range" --data-urlencode 'query={cluster="default"}' |
            jq -e '.data.result | length > 0'
      - uses: ./cleanup
        id: cleanup
        if: always()
        with:
          strict: true
      - name: Check the artifact's files
        env:
          FOLDER: ${{ steps.cleanup.outputs.folder }}
          URL: ${{ steps.cleanup.outputs.artifact-url }}
        shell: bash
        run: |
          test -n "$URL"
          cd "$FOLDER"
          jq -e '.outcome == "pass"' default-verdict.json
          grep -q '<testsuite ' default-junit.xml
          tar -xzOf default-run.tar.gz manifest.json | jq -e '.stack == "full" and .missing == []'
          tar -xzOf default-run.tar.gz report.html | cmp - default-report.html
