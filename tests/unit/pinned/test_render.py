"""What `sind render` writes for a cluster file that uses everything. The nodes' own scripts are left out."""

import json
import re
import shutil

import pytest
import yaml

from sind_monitoring.cli.main import run
from tests.support.pinned import FOLDER, assert_pinned, sections

RULES = "stack/prometheus/etc/prometheus/rules.yml"


def render(folder, stack):
    cluster = yaml.safe_load((FOLDER / "cluster.yaml").read_text())
    if stack == "lite":
        del cluster["monitoring"]["lokiPush"]
    (folder / "cluster.yaml").write_text(json.dumps(cluster))
    shutil.copy(FOLDER / "queue.yaml", folder)
    out = folder / "out"
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PINNED_SECRET", "not in any file")
        arguments = ["render", "--config", folder / "cluster.yaml", "--stack", stack, "--out", out]
        assert run(list(map(str, arguments))) == 0
    return {
        str(path.relative_to(out)): path.read_text() for path in sorted(out.glob("*/**/*")) if path.is_file()
    }


@pytest.fixture(scope="module")
def rendered(tmp_path_factory):
    return {stack: render(tmp_path_factory.mktemp(stack), stack) for stack in ("full", "lite")}


def settings(path, text):
    """Without comments and layout, which no program reads."""
    if path.endswith(".json"):
        document = json.loads(text)
        return "\n".join(map(json.dumps, document if isinstance(document, list) else [document]))
    return "\n".join(line for line in text.splitlines() if not re.match(r"\s*(#|//|$)", line))


def is_dashboard(path):
    return path.endswith(".json") and "/grafana/" in path


def test_slurm_s_configs(rendered):
    full, lite = (
        {path: settings(path, text) for path, text in files.items() if re.fullmatch(r"slurm/.*\.conf", path)}
        for files in rendered.values()
    )
    assert full == lite
    assert_pinned("slurm.txt", sections(full))


@pytest.mark.parametrize("stack", ["full", "lite"])
def test_the_stack_s_configs(rendered, stack):
    configs = {
        path: settings(path, text)
        for path, text in rendered[stack].items()
        if path.startswith("stack/")
        and not path.endswith((RULES, "README", ".pem"))
        and not is_dashboard(path)
    }
    assert_pinned(f"stack-{stack}.txt", sections(configs))


def test_the_rules(rendered):
    assert rendered["full"][RULES] == rendered["lite"][RULES]
    rules = {}
    for group in yaml.safe_load(rendered["full"][RULES])["groups"]:
        lines = rules.setdefault(f"{group['name']}, every {group['interval']}", [])
        for rule in group["rules"]:
            name, query = rule.pop("alert", None) or rule.pop("record"), " ".join(rule.pop("expr").split())
            rule["annotations"] = sorted(rule.get("annotations", ()))
            lines.append(f"{name} {json.dumps(rule)}\n  {query}")
    assert_pinned("rules.txt", sections({group: "\n".join(lines) for group, lines in rules.items()}))


def test_the_dashboards(rendered):
    boards = {}
    for path in filter(is_dashboard, rendered["full"]):
        board = json.loads(rendered["full"][path])
        lines = [f"variables: {' '.join(variable['name'] for variable in board['templating']['list'])}"]
        for panel in board["panels"]:
            lines.append(f"{panel['type']}: {panel['title']}")
            lines += [f"  {' '.join(target['expr'].split())}" for target in panel.get("targets", ())]
        boards[f"{board['uid']}: {board['title']}"] = "\n".join(lines)
    assert_pinned("dashboards.txt", sections(boards).replace('realm="$realm", cluster="$cluster"', "$scope"))
