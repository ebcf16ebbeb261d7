"""The README's commands, replayed as they stand by a package that is installed outside the checkout."""

import json
import re
import shutil
import site
import subprocess
import sys
import venv
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
MIB = 1024**2
SHIPPED = (
    "pyproject.toml",
    "README.md",
    ".gitignore",
    "sind_monitoring",
    "templates",
    "dashboards",
    "images",
)


def run(*command, **options):
    result = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert result.returncode == 0, f"{command}\n{result.stdout}{result.stderr}"
    return result.stdout


def install(folder, route):
    """Returns the bin folder of a new environment, which borrows only the dependencies from ours."""
    source = folder / "source"
    source.mkdir()
    for name in SHIPPED:
        copy = shutil.copytree if (ROOT / name).is_dir() else shutil.copy
        copy(ROOT / name, source / name)
    if route == "wheel":
        run(sys.executable, "-m", "build", "--no-isolation", "--outdir", folder, source)
        (requirement,) = folder.glob("*.whl")
    else:
        git = (
            "git",
            "-c",
            "user.name=test",
            "-c",
            "user.email=test@example.invalid",
            "-c",
            "commit.gpgsign=false",
        )
        for step in (["init"], ["add", "."], ["commit", "-m", "Test"]):
            run(*git, *step, cwd=source)
        requirement = f"git+file://{source}"
    venv.create(folder / "venv")
    (packages,) = (folder / "venv").glob("lib/python*/site-packages")
    (packages / "borrowed.pth").write_text("\n".join(site.getsitepackages()))
    python = folder / "venv/bin/python"
    run(
        python,
        "-m",
        "pip",
        "install",
        "--no-deps",
        "--no-index",
        "--no-build-isolation",
        "--ignore-installed",
        requirement,
    )
    shutil.rmtree(source)
    assert run(python, "-c", "import sind_monitoring as it; print(it.__file__)", cwd="/").startswith(
        str(packages)
    )
    return python.parent


def readme_commands():
    section = (ROOT / "README.md").read_text().split("## Use it", 1)[1]
    block = re.search(r"```sh\n(.*?)```", section, re.S)[1]
    return block.replace("\\\n", "").strip().splitlines()


def installed_files(programs):
    (package,) = programs.parent.glob("lib/python*/site-packages/sind_monitoring")
    files = (path for path in package.rglob("*") if path.is_file() and path.suffix != ".pyc")
    return {path.relative_to(package): path.read_bytes() for path in files}


@pytest.fixture(scope="module")
def programs(tmp_path_factory):
    return install(tmp_path_factory.mktemp("wheel"), "wheel")


def test_an_installation_from_git_has_what_the_wheel_has(programs, tmp_path):
    from_git = install(tmp_path, "git")
    assert installed_files(from_git) == installed_files(programs)
    assert run(from_git / "sind", "version") == run(programs / "sind", "version")


def test_the_readmes_commands(new_realm, programs):
    sind = new_realm(command=[programs / "sind-monitoring"])
    env = sind.env | {"PATH": f"{programs}:{sind.env['PATH']}"}
    outputs = {
        line: run("bash", "-c", line, cwd=sind.folder, env=env, stdin=subprocess.DEVNULL)
        for line in readme_commands()
    }

    def output(words):
        (found,) = (text for line, text in outputs.items() if words in line)
        return found

    assert output("sbatch") == "Submitted batch job 1\n"
    stack = json.loads(output("get monitoring"))
    assert list(stack) == ["schema_version", "realm", "stack", "services", "clusters", "errors"]
    assert {service["status"] for service in stack["services"]} == {"running"}
    assert [(one["name"], one["nodes"]) for one in stack["clusters"]] == [("default", 2)]
    assert output("slurm_jobs_running").split()[-1] == "1"
    assert 100 * MIB < float(output("sind_job_memory_bytes").split()[-1]) < 125 * MIB
    assert "Running as primary controller" in output("get logs")
    assert (sind.folder / "report.html").stat().st_size > 0
    assert sind.resources() == []

    # The dashboards and the full stack's templates came along too.
    sind.run("render", "--monitoring", "--stack", "full", "--out", "files")
    assert len(list(sind.folder.glob("files/stack/grafana/**/sind-*.json"))) == len(
        list(ROOT.glob("dashboards/*.yaml"))
    )
    completion = (
        'eval "$(sind completion bash)"; COMP_WORDS=(sind create clu); COMP_CWORD=2; _sind_completion sind'
    )
    assert run("bash", "-c", f'{completion}; echo "${{COMPREPLY[@]}}"', env=env) == "cluster\n"
