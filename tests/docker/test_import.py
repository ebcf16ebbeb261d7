"""A cluster from an imported site schedules as the site does, and its Lua has no way out."""

from pathlib import Path

SITE = Path(__file__).parents[1] / "data/site"


def test_an_imported_site_runs_jobs_by_its_own_rules(sind, tmp_path):
    file = str(tmp_path / "tiger.yaml")
    sind.run("import", str(SITE), "--workers", "2", "--out", file)
    sind.run("create", "cluster", "--config", file, "--monitoring", "--stack", "lite", "--data", "volume")

    def srun(options, command="hostname"):
        return sind.sh(f"cd /tmp; srun --time=1 {options} {command} 2>&1 || true", user="alice")

    assert "worker-0" in srun("--licenses=matlab")
    on_gpu = srun("-p gpu --gres=gpu:a100:2", "printenv SLURM_JOB_QOS CUDA_VISIBLE_DEVICES")
    assert on_gpu.split()[-2:] == ["short", "0,1"]
    assert "QOSMaxGRESPerUser" in sind.sh(
        "cd /tmp; sbatch --test-only -t 1 -p gpu --gres=gpu:a100:3 --wrap true 2>&1 || true", user="alice"
    )
    assert "not this name; write to removed" in srun("-J forbidden")
    assert "worker-0" in srun("-J program --comment='touch /tmp/escaped'")
    assert sind.sh("test -e /tmp/escaped || echo absent").strip() == "absent"
    assert "a job of alice" in srun("-J whose")
    stumbled = srun("-J lookup")
    assert "stopped early, as it needs a program" in stumbled
    assert "worker-0" in stumbled
    assert sind.sh("sacctmgr -nP show qos short format=PreemptExemptTime").strip() == "00:01:30"
    sind.run("verify")

    assert "site-job_submit.lua:12: attempt to index" in srun("-J mistake")
