import json
import re
from pathlib import Path

import msgspec
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from sind_monitoring.config import slurmconf
from sind_monitoring.config.files import pasted
from sind_monitoring.config.load import parse
from sind_monitoring.config.model import MIB, ClusterSpec, SlurmSections
from sind_monitoring.config.prerequisites import check_monitoring
from sind_monitoring.config.roles import ROLES
from sind_monitoring.config.values import MAX_NODES, parse_duration, parse_size
from sind_monitoring.errors import InputError
from tests.support.properties import seeded

FULL = {
    "kind": "Cluster",
    "name": "dev",
    "realm": "ci",
    "defaults": {"cpus": 2, "memory": "1g", "capAdd": ["BPF"], "devices": ["/dev/fuse"], "image": "node:1"},
    "nodes": [{"role": "controller", "backupController": True}, "db", {"worker": 2}],
    "storage": {"dataStorage": {"type": "hostPath", "hostPath": "data", "mountPath": "/data"}},
    "slurm": {"main": {"a": "MaxJobCount=5\n"}, "slurmdbd": "DbdPort=7000\n"},
    "users": ["ann", {"name": "bob", "uid": 2000, "accounts": ["physics"]}],
    "monitoring": {"interval": "5s", "targets": [{"name": "app", "port": 1, "path": "/", "nodes": ["db"]}]},
}


def parsed(data):
    return parse(data, origin="c.yaml", base=Path())


def assert_sound_or_refused(data):
    try:
        spec = parsed(data)
    except InputError as error:
        message = str(error)
    else:
        roles = [node.role for node in spec.nodes]
        assert roles == sorted(roles, key=list(ROLES).index)
        assert (roles[0], roles[-1]) == ("controller", "worker")
        assert len({node.name for node in spec.nodes}) == len(roles) <= MAX_NODES
        assert len({user.uid for user in spec.users}) == len(spec.users)
        assert msgspec.json.decode(msgspec.json.encode(spec), type=ClusterSpec) == spec
        return
    assert re.fullmatch(r"c\.yaml(:\d+)?: .+; .+", message)
    assert message.isprintable()


def slots(value):
    """Each (container, key) below `value`."""
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from slots(value[key])


words = st.sampled_from([*ROLES, "role", "count", "managed", "name", "true", "0", "1g", "~", "/", ""])
scalars = st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=8) | words
anything = st.recursive(
    scalars,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(words, inner, max_size=3),
    max_leaves=4,
)


@seeded
@given(anything)
def test_any_value_under_any_key_gives_a_cluster_or_one_line(value):
    document = json.loads(json.dumps(FULL))
    for container, key in list(slots(document)):
        kept, container[key] = container[key], value
        assert_sound_or_refused(document)
        container[key] = kept


damage = st.binary(max_size=3) | st.sampled_from(
    [
        text.encode()
        for text in (*"\t\n\r\"'[]{}:,#&*!|>%?-\\\ufeff\x85\u2028", "&a ", "*a", "<<: ", "\n---\n")
    ]
)


@settings(seeded, max_examples=400)
@given(st.booleans(), st.lists(st.tuples(st.integers(0, 999), st.integers(0, 3), damage), max_size=3))
def test_a_damaged_file_gives_a_cluster_or_one_line(flow, edits):
    data = bytearray(yaml.safe_dump(FULL, default_flow_style=flow).encode())
    for position, length, insertion in edits:
        start = position % len(data)
        data[start : start + length] = insertion
    assert_sound_or_refused(bytes(data))


@seeded
@given(
    groups=st.lists(st.tuples(st.integers(1, 9), st.integers(1, 64)), min_size=1, max_size=4),
    others=st.sets(st.sampled_from(["db", "api", "submitter"])),
    text=st.text(st.characters(exclude_characters="\0", exclude_categories=["Cs"]), min_size=1).filter(
        lambda text: not pasted(text)
    ),
    flow=st.booleans(),
    quotes=st.sampled_from([None, '"', "'"]),
    line_end=st.sampled_from(["\n", "\r\n"]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "utf-32"]),
)
def test_every_spelling_means_the_same(groups, others, text, flow, quotes, line_end, encoding):
    workers = [{"role": "worker", "count": count, "cpus": cpus} for count, cpus in groups]
    document = {
        "kind": "Cluster",
        "nodes": [*workers, *sorted(others), "controller"],
        "slurm": {"main": text},
    }
    saved = yaml.safe_dump(document, default_flow_style=flow, default_style=quotes, line_break=line_end)
    spec = parsed(saved.encode(encoding))
    assert spec == parsed(document)
    assert spec.slurm.main == text
    assert {node.role for node in spec.nodes} == {"controller", "worker", *others}
    assert [(node.name, node.hardware.cpus) for node in spec.managed_nodes("worker")] == [
        (f"worker-{index}", cpus)
        for index, cpus in enumerate(cpus for count, cpus in groups for _ in range(count))
    ]


@seeded
@given(st.integers(0, 2**20), st.integers(0, 999), st.integers(0, 59))
def test_sizes_and_durations_are_exact(mebibytes, hours, seconds):
    assert parse_size(f"{mebibytes}m") == parse_size(f"{mebibytes / 1024:.10f}Gi") == mebibytes * MIB
    assert parse_duration(f"{hours}h{seconds * 1000}ms") == hours * 3600 + seconds


@st.composite
def disguised(draw, key, value):
    """One setting in any of the spellings that Slurm reads alike."""
    key = draw(st.sampled_from([key, key.lower(), key.upper()]))
    if " " in value or draw(st.booleans()):
        value = f'"{value}"'
    pair = draw(st.sampled_from(["", " \t"])) + key + draw(st.sampled_from(["=", " = ", "+="])) + value
    pieces = ["\\" + char if char in "#\\" else char for char in pair]
    cut = draw(st.integers(1, len(key) - 1))
    pieces.insert(cut, draw(st.sampled_from(["", "\\\n", "\\ \r\n", "\\ # note\n"])))
    return "".join(pieces) + draw(st.sampled_from(["", " ", "\r", " # Key=other \\"]))


keys = st.sampled_from(["PrivateData", "MaxJobCount", "SelectType"])


@seeded
@given(st.lists(st.tuples(keys, st.text("ab1,=#\\/ é", min_size=1, max_size=6)), max_size=6), st.data())
def test_the_last_setting_wins_however_it_is_spelled(pairs, data):
    written = [data.draw(disguised(key, value)) for key, value in pairs]
    for section in ("\n".join(written), {str(index): line for index, line in enumerate(written)}):
        found = slurmconf.effective(section)
        assert {key: found[key].value for key in found} == {key.lower(): value for key, value in pairs}
        assert not any(line.rest for line in slurmconf.lines(section))


forbidden = st.sampled_from(
    [("PrivateData", "jobs"), ("MetricsAuthUsers", "a"), ("CommunicationParameters", "a,disable_http")]
)


@seeded
@given(forbidden.flatmap(lambda pair: disguised(*pair)), st.text('aB=# \n"\\', max_size=20))
def test_no_spelling_and_no_text_before_it_hides_a_forbidden_setting(line, before):
    try:
        check_monitoring(ClusterSpec(slurm=SlurmSections(main=f"{before}\n\n{line}")))
    except InputError as error:
        message = str(error)
    else:
        message = "accepted"
    assert message.startswith(f"slurm.main line {before.count(chr(10)) + 3}: ")
