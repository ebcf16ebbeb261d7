import io
import json
import re
import subprocess
import sys
from pathlib import Path

import msgspec
import pytest
import yaml

from sind_monitoring.config import yaml_document
from sind_monitoring.config.keys import cluster, monitoring, nodes, slurm, storage, users
from sind_monitoring.config.load import load, parse
from sind_monitoring.config.model import MIB, ClusterSpec, Hardware, Monitoring, NodeSpec, SlurmSections
from sind_monitoring.config.prerequisites import check_monitoring
from tests.unit.config.reading import read, refusal

ROOT = Path(__file__).parents[3]
MANUAL = (ROOT / "docs/reference/cluster-file.md").read_text()

CLEAN = """\
kind: Cluster
name: dev
monitoring: true
nodes:
  - controller
  - role: worker
    memory: 1g
slurm:
  main: |
    # Größe
    MaxJobCount=5
"""
MEANT = ClusterSpec(
    name="dev",
    nodes=(NodeSpec("controller", "controller"), NodeSpec("worker-0", "worker", Hardware(memory=1024 * MIB))),
    slurm=SlurmSections(main="# Größe\nMaxJobCount=5\n"),
    monitoring=Monitoring(),
)


@pytest.fixture(params=["libyaml", "python"])
def _either_parser(request, monkeypatch):
    """PyYAML is not always built with libyaml."""
    if request.param == "python":
        monkeypatch.setattr(yaml_document, "_Loader", yaml.SafeLoader)


def parsed(data):
    return parse(data, origin="c.yaml", base=Path())


SAVED = {
    "text": CLEAN,
    "utf-8": CLEAN.encode(),
    "bom": CLEAN.encode("utf-8-sig"),
    "crlf": CLEAN.replace("\n", "\r\n").encode(),
    "cr": CLEAN.replace("\n", "\r").encode(),
    "powershell": ("\ufeff" + CLEAN.replace("\n", "\r\n")).encode("utf-16-le"),
    "utf-16-be": ("\ufeff" + CLEAN).encode("utf-16-be"),
    "utf-16-le without a mark": CLEAN.encode("utf-16-le"),
    "utf-16-be without a mark": CLEAN.encode("utf-16-be"),
    "utf-32": CLEAN.encode("utf-32"),
    "markers": f"%YAML 1.2\n---\n{CLEAN}...\n",
    "empty documents": f"---\n# head\n---\n{CLEAN}---\n",
    "indented": re.sub(r"(?m)^(?=.)", "    ", CLEAN),
    "tags": CLEAN.replace("dev", "!!str dev"),
    "json": json.dumps(yaml.safe_load(CLEAN), indent=2),
    "mapping": yaml.safe_load(CLEAN),
}


@pytest.mark.usefixtures("_either_parser")
@pytest.mark.parametrize("form", SAVED)
def test_files_as_people_save_them(form):
    assert parsed(SAVED[form]) == MEANT


@pytest.mark.usefixtures("_either_parser")
def test_anchors_and_merges():
    spec = read(
        "defaults: &small {cpus: 2, memory: 1g}\n"
        "nodes:\n"
        "  - controller\n"
        "  - &big {role: worker, cpus: 8}\n"
        "  - *big\n"
        "  - {memory: 2g, <<: [*big, *small]}\n"
    )
    sizes = [(node.hardware.cpus, node.hardware.memory // MIB) for node in spec.nodes]
    assert sizes == [(2, 1024), (8, 1024), (8, 1024), (8, 2048)]


ALIAS_BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n}: &a{n} [*a{n - 1}, *a{n - 1}]\n" for n in range(1, 60))
MERGE_BOMB = "a0: &a0 {x: 1}\n" + "".join(
    f"a{n}: &a{n} {{<<: [*a{n - 1}, *a{n - 1}]}}\n" for n in range(1, 60)
)

BROKEN = {
    "empty": ("# nothing\n", "c.yaml: the cluster file is empty"),
    "no kind": ("name: a\n", 'c.yaml:1: the key "kind" is missing'),
    "mistyped kind": ("knd: Cluster\n", 'c.yaml:1: unknown key "knd"; did you mean "kind"?'),
    "another kind": ("apiVersion: v1\nkind: Pod\n", 'c.yaml:2: kind: unknown kind "Pod"; use Cluster'),
    "a list": ("- kind: Cluster\n", "c.yaml:1: a list does not fit here"),
    "duplicate": ("kind: Cluster\nname: a\nname: b\n", 'c.yaml:3: duplicate key "name", first on line 2'),
    "two documents": (f"{CLEAN}---\n{CLEAN}", "c.yaml:13: a second document starts here"),
    "latin-1": (CLEAN.encode("latin-1"), "c.yaml:10: byte 0xf6 is not UTF-8 text"),
    "half of utf-16": (CLEAN.encode("utf-16")[:-1], "c.yaml:11: byte 0x0a is not UTF-16 text"),
    "escape": ("kind: Cluster\nname: \x1b[1ma\n", 'c.yaml:2: YAML does not allow "\\x1b"'),
    "tab": ("kind: Cluster\nnodes:\n\t- worker\n", "c.yaml:3: not valid YAML (*); indent with spaces"),
    "no-break space": ("kind:\xa0Cluster\nname: a\n", "c.yaml:2: not valid YAML (*); replace the no-break"),
    "no-break indent": ("kind: Cluster\nslurm:\n\xa0\xa0main: A=1\n", "c.yaml:3: unknown key *; replace the"),
    "fence": (f"```yaml\n{CLEAN}```\n", "c.yaml:1: not valid YAML (*); remove the Markdown fence"),
    "slashes": ('// hi\n{"kind": "Cluster"}', "c.yaml:2: not valid YAML (*); start a comment with"),
    "open bracket": ("kind: Cluster\nnodes: [worker\nname: a\n", "c.yaml:3: not valid YAML (*from line 2 on"),
    "template": ("kind: Cluster\nname: {{ name }}\n", "c.yaml:2: a key is empty, a list or a map"),
    "tag": ("kind: !!python/name:os.getcwd\n", 'c.yaml:1: the tag "!!python/name:os.getcwd" is not'),
    "unknown alias": ("kind: *a\n", 'c.yaml:1: the alias "*a" has no complete anchor'),
    "alias of itself": ("nodes: &a [*a]\n", 'c.yaml:1: the alias "*a" has no complete anchor'),
    "merge of a text": ("<<: a\n", 'c.yaml:1: "<<" can merge only maps'),
    "too large": (CLEAN + "#" * MIB, "c.yaml: the file is larger than 1 MiB"),
    "too deep": ("[" * 100_000, "c.yaml:1: values are nested more than 20 deep"),
    "alias bomb": (ALIAS_BOMB, "c.yaml:13: more than 20000 values"),
    "merge bomb": (MERGE_BOMB, "c.yaml:12: more than 20000 values"),
    "text bomb": (f"a: &a {'x' * 500_000}\nb: [{'*a, ' * 9}]", "c.yaml:2: more than * 4 MiB of text"),
}


@pytest.mark.usefixtures("_either_parser")
@pytest.mark.parametrize("fault", BROKEN)
def test_broken_files(fault):
    data, start = BROKEN[fault]
    message = refusal(parsed, data)
    assert re.match(re.escape(start).replace(r"\*", ".*"), message), message


def test_a_mapping_has_the_same_rules_without_lines():
    assert refusal(parsed, {"kind": "Cluster", "defaults": {"cpus": True}}).startswith(
        "c.yaml: defaults.cpus:"
    )
    assert "a set cannot be used" in refusal(parsed, {"kind": "Cluster", "users": {"a"}})
    assert "more than 64 bits" in refusal(parsed, {"kind": "Cluster", "name": 10**5000})
    endless = {}
    endless["nodes"] = endless
    assert "nested more than 20 deep" in refusal(parsed, endless)
    spec = parsed({"kind": "Cluster", "storage": {"dataStorage": {"hostPath": Path("/a")}}})
    assert spec.storage.host_path == "/a"


def test_load_finds_dashboards_beside_the_file_or_for_stdin_in_the_current_folder(tmp_path, monkeypatch):
    text = "kind: Cluster\nmonitoring: {dashboards: [a.json]}\n"
    (tmp_path / "ci").mkdir()
    (tmp_path / "ci/c.yaml").write_text(text)
    (tmp_path / "ci/a.json").write_text('"beside"')
    (tmp_path / "a.json").write_text('"current"')
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(text.encode("utf-16"))))
    assert load("ci/c.yaml").monitoring.dashboards[0].text == '"beside"'
    assert load("-").monitoring.dashboards[0].text == '"current"'


def test_unreadable_sources(tmp_path, monkeypatch):
    assert "no such file or directory" in refusal(load, str(tmp_path / "absent.yaml"))
    assert "is a directory" in refusal(load, str(tmp_path))
    assert "name of the cluster file is empty" in refusal(load, "")
    monkeypatch.setattr(sys, "stdin", None)
    assert "standard input is closed" in refusal(load, "-")


def test_a_large_input_is_not_read_to_its_end(monkeypatch):
    stream = io.BytesIO(b"#" * 3 * MIB)
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(stream))
    assert refusal(load, "-").startswith("<stdin>: the file is larger than 1 MiB")
    assert stream.tell() == MIB + 1


def test_the_default_cluster_imports_nothing_heavy():
    program = (
        "import sys; from sind_monitoring.config import load, prerequisites, values;"
        "prerequisites.check_monitoring(load.load(None));"
        "print(*{'yaml', 'docker', 'difflib', 'requests'} & set(sys.modules), load.load(None).name)"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "default\n"


@pytest.mark.parametrize("path", sorted((ROOT / "examples").glob("*.yaml")), ids=lambda path: path.name)
def test_examples_load_and_survive_storage(path):
    spec = load(str(path))
    if spec.monitoring:
        check_monitoring(spec)
    assert msgspec.json.decode(msgspec.json.encode(spec), type=ClusterSpec) == spec


@pytest.mark.parametrize("block", re.findall(r"```yaml\n(.*?)```", MANUAL, re.DOTALL), ids=lambda _: "block")
def test_the_manuals_examples_load(block, tmp_path):
    for name in ("queue.yaml", "job_submit.lua", "prolog.sh"):
        (tmp_path / name).touch()
    assert read(block.removeprefix("kind: Cluster\n"), tmp_path) != ClusterSpec()


def test_the_manual_names_every_key():
    keys = {
        *(*cluster.KEYS, *nodes.NODE_KEYS, *storage.KEYS, *slurm.KEYS),
        *(*users.KEYS, *monitoring.KEYS, *monitoring.TARGET_KEYS),
    }
    assert {key for key in keys if f"`{key}`" not in MANUAL} == set()
