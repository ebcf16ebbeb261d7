name: sind-monitoring
description: Start real Slurm clusters in Docker, with metrics, logs and dashboards
branding:
  icon: activity
  color: blue

inputs:
  clusters:
    description: A YAML list of cluster files' paths, or of inline cluster configs. Without it, sind is only installed.
    default: ""
  realm:
    description: The realm. The default is that of the cluster files, else SIND_REALM, else a new unique one.
    default: ""
  stack:
    description: The monitoring stack, one of full, lite and auto.
    default: full
  pull:
    description: Pull the images even if they are present.
    default: "false"
  version:
    description: The release to install, such as 0.2.0. The default, latest, is the one that this Action came with.
    default: latest
  wait:
    description: How long to wait until each cluster is ready, such as 10m. 0 means no limit.
    default: 5m
  verify:
    description: Accepted for workflows of GSI-HPC/sind-action. No binary is downloaded, so true only warns that no attestation is checked.
    default: "false"
  token:
    description: Accepted for workflows of GSI-HPC/sind-action, and not used.
    default: ""

outputs:
  clusters:
    description: The names of the clusters, separated by commas.
    value: ${{ steps.create.outputs.clusters }}
  realm:
    description: The realm, which is also exported as SIND_REALM.
    value: ${{ steps.plan.outputs.realm }}
  version:
    description: The installed version.
    value: ${{ steps.plan.outputs.version }}
  grafana-url:
    description: Grafana's address from the runner; empty without the full stack.
    value: ${{ steps.create.outputs.grafana-url }}
  prometheus-url:
    description: Prometheus's address from the runner; empty without a stack.
    value: ${{ steps.create.outputs.prometheus-url }}
  loki-url:
    description: Loki's address from the runner; empty without the full stack.
    value: ${{ steps.create.outputs.loki-url }}

runs:
  using: composite
  # The runner signals only a step's own process, so a cancel reaches Python only through exec.
  steps:
    - name: Look for Python
      id: own
      shell: bash
      run: |
        if python3 -I -c 'import ensurepip, sys; sys.exit(sys.version_info < (3, 11))' 2> /dev/null; then
          echo "python=$(command -v python3)" >> "$GITHUB_OUTPUT"
        fi

    - name: Get Python
      id: other
      if: steps.own.outputs.python == ''
      uses: actions/setup-python@v6
      with:
        python-version: "3.12"
        update-environment: false

    - name: Install sind
      shell: bash
      env:
        PYTHON: ${{ steps.own.outputs.python || steps.other.outputs.python-path }}
        ACTION_PATH: ${{ github.action_path }}
        ACTION_REPOSITORY: ${{ github.action_repository }}
        INPUT_VERSION: ${{ inputs.version }}
      run: |
        if ! "$PYTHON" -I -c ''; then
          echo "::error::$PYTHON does not start on this runner; run actions/setup-python before this Action"
          exit 1
        fi
        exec "$PYTHON" -I "$ACTION_PATH/sind_monitoring/ci/action/install.py"

    - name: Check the inputs and the host
      id: plan
      shell: bash
      env:
        INPUT_CLUSTERS: ${{ inputs.clusters }}
        INPUT_REALM: ${{ inputs.realm }}
        INPUT_STACK: ${{ inputs.stack }}
        INPUT_PULL: ${{ inputs.pull }}
        INPUT_WAIT: ${{ inputs.wait }}
        INPUT_VERIFY: ${{ inputs.verify }}
      run: 'exec "$SIND_ACTION_PYTHON" -P -m sind_monitoring.ci.action plan'

    - name: Restore the images
      if: steps.plan.outputs.lacking == 'true'
      uses: actions/cache/restore@v5
      with:
        path: ${{ steps.plan.outputs.archive }}
        key: ${{ steps.plan.outputs.key }}

    - name: Get the images
      id: fetch
      if: steps.plan.outputs.lacking == 'true'
      shell: bash
      env:
        INPUT_CLUSTERS: ${{ inputs.clusters }}
        INPUT_REALM: ${{ steps.plan.outputs.realm }}
        INPUT_STACK: ${{ inputs.stack }}
      run: 'exec "$SIND_ACTION_PYTHON" -P -m sind_monitoring.ci.action fetch'

    # Now rather than after the job, so that a run whose tests fail still fills the cache.
    - name: Cache the images
      if: steps.fetch.outputs.save == 'true'
      uses: actions/cache/save@v5
      with:
        path: ${{ steps.plan.outputs.archive }}
        key: ${{ steps.plan.outputs.key }}

    - name: Create the clusters
      id: create
      shell: bash
      env:
        INPUT_CLUSTERS: ${{ inputs.clusters }}
        INPUT_REALM: ${{ steps.plan.outputs.realm }}
        INPUT_STACK: ${{ inputs.stack }}
        INPUT_PULL: ${{ inputs.pull }}
        INPUT_WAIT: ${{ inputs.wait }}
      run: 'exec "$SIND_ACTION_PYTHON" -P -m sind_monitoring.ci.action create'
