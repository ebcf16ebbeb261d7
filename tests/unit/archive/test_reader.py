import gzip
import json
import os
import random
import tarfile

import pytest

from sind_monitoring.archive import reader, restore
from sind_monitoring.cli.main import run
from sind_monitoring.engine.client import Engine
from sind_monitoring.errors import InputError
from tests.support import archives

FILES = archives.unpack(archives.FORMAT_1)
SERIES = {"metric": {"__name__": "up"}, "timestamps": [10**12, 10**12 + 1], "values": [1, None]}
LINE = archives.rows(FILES["logs.jsonl"])[0]


def check(path, most=None):
    with reader.opened(path, most) as archive:
        restore.check(archive)
        return restore.realm_name(archive)


@pytest.fixture
def refusal(monkeypatch, capsys):
    """What `sind open` says of a file. It must not get as far as Docker."""
    monkeypatch.setattr(Engine, "connect", lambda: pytest.fail("Docker was contacted"))

    def refuse(path, *options):
        assert run(["open", str(path), *options]) == 1
        out, said = capsys.readouterr()
        assert out == ""
        assert said.removesuffix("\n").isprintable()
        assert "; " in said
        return said

    return refuse


@pytest.fixture
def path(tmp_path):
    return tmp_path / "run.tar.gz"


def entry(name, kind=tarfile.REGTYPE, **fields):
    made = tarfile.TarInfo(name)
    made.type = kind
    for field, value in fields.items():
        setattr(made, field, value)
    return made


def test_a_copy_that_was_packed_again_is_the_same_run(path):
    files = {f"./{name}": content for name, content in FILES.items()}
    assert check(archives.pack(path, files, entry("./slurm", tarfile.DIRTYPE))) == check(archives.FORMAT_1)


def test_files_and_fields_that_a_later_release_adds_are_passed_over(path):
    assert check(archives.pack(path, archives.listed(FILES | {"traces.json": b"x"}, weather="fine")))


@pytest.mark.parametrize(
    ("extra", "said"),
    [
        (entry("../outside"), "leaves its folder"),
        (entry("slurm/../../outside"), "leaves its folder"),
        (entry("/etc/outside"), "leaves its folder"),
        (entry("..\\outside"), "leaves its folder"),
        (entry("slurm/a", tarfile.SYMTYPE, linkname="slurm.conf"), "is a link"),
        (entry("slurm/a", tarfile.LNKTYPE, linkname="logs.jsonl"), "is a link"),
        (entry("pipe", tarfile.FIFOTYPE), "not a plain file"),
        (entry("disk", tarfile.BLKTYPE), "not a plain file"),
        (entry("logs.jsonl"), "is there twice"),
        (entry("\x1b[2Jnew\nline"), "not in its manifest"),
        (entry("a", pax_headers={"comment": "a" * 2**20}), "belongs to no file"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_entry_that_export_would_never_write(refusal, path, extra, said):
    assert said in refusal(archives.pack(path, FILES, extra))


@pytest.mark.parametrize(
    ("changes", "said"),
    [
        ({"version": 2, "files": "of another shape"}, "is in format 2, and this sind reads up to 1; upgrade"),
        ({"kind": "other"}, "not an archive of sind"),
        ({"cluster": 'a"} or {b="'}, "is damaged: manifest.json"),
        ({"end": 1e300}, "is damaged: manifest.json"),
        ({"end": 1}, "impossible"),
        ({"files": {"logs.jsonl": {"size": 2**40, "sha256": ""}}}, "unpacks to 1048576 MiB"),
    ],
)
def test_a_manifest_that_cannot_be_used(refusal, path, changes, said):
    assert said in refusal(archives.pack(path, archives.listed(FILES, **changes)))


@pytest.mark.parametrize(
    ("name", "rows", "said"),
    [
        ("metrics.jsonl", [SERIES | {"values": [1]}], "a value too few"),
        ("metrics.jsonl", [SERIES | {"metric": {"a": "b"}}], "without a name"),
        ("metrics.jsonl", [SERIES | {"values": [1, "one"]}], "metrics.jsonl: Invalid"),
        ("metrics.jsonl", [SERIES | {"timestamps": [2, 1]}], "out of order"),
        ("metrics.jsonl", [SERIES, SERIES | {"timestamps": [1, 2]}], "out of order"),
        ("logs.jsonl", [LINE | {"cluster": "other"}], "another cluster"),
        ("logs.jsonl", [LINE | {"time": 10**30}], "logs.jsonl"),
        ("logs.jsonl", [LINE | {"message": "a" * reader.LONGEST_LINE}], "a line of more than"),
        ("jobs.json", [[]], "jobs.json"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_content_that_is_wrong_under_a_right_checksum(refusal, path, name, rows, said):
    content = "".join(json.dumps(row) + "\n" for row in rows).encode()
    assert said in refusal(archives.pack(path, archives.listed(FILES | {name: content})))


def test_a_file_that_was_changed_or_left_out(refusal, path):
    changed = FILES | {"slurm/slurm.conf": FILES["slurm/slurm.conf"].swapcase()}
    assert "does not match its size and checksum" in refusal(archives.pack(path, changed))
    fewer = {name: content for name, content in FILES.items() if name != "logs.jsonl"}
    assert "'logs.jsonl' is missing" in refusal(archives.pack(path, fewer))


def test_a_bomb(refusal, path, monkeypatch):
    monkeypatch.setattr(reader, "ALWAYS_ALLOWED", 2**20)
    zeros = {"manifest.json": FILES["manifest.json"], "zeros": bytes(2**24)}
    path.write_bytes(gzip.compress(gzip.decompress(archives.pack(path, archives.listed(zeros)).read_bytes())))
    assert "unpacks to 16 MiB" in refusal(path)
    assert check(path, most=2**24)
    assert "limit of 2 MiB" in refusal(path, "--max-size", "2m")
    understated = archives.listed(zeros | {"zeros": b""}) | {"zeros": zeros["zeros"]}
    assert "does not match its size" in refusal(archives.pack(path, understated))
    path.write_bytes(archives.FORMAT_1.read_bytes() + gzip.compress(bytes(2**24)))
    assert "belongs to no file" in refusal(path)
    folders = [entry(f"{number}", tarfile.DIRTYPE) for number in range(reader.MOST_ENTRIES)]
    assert "more than 5000 entries" in refusal(archives.pack(path, FILES, *folders))


def test_more_dashboards_than_a_cluster_can_have(refusal, path):
    boards = {f"dashboards/{number}.yaml": b"title: T" for number in range(33)}
    assert "more than 32 dashboards" in refusal(archives.pack(path, archives.listed(FILES | boards)))


def test_what_is_no_archive(refusal, path, tmp_path):
    assert "No such file" in refusal(path)
    assert "is not a file" in refusal(tmp_path)
    os.mkfifo(tmp_path / "pipe")
    assert "is not a file" in refusal(tmp_path / "pipe")
    for content, said in (
        (b"", "not an archive"),
        (b"PK\x03\x04", "unzip it"),
        (gzip.compress(b"a" * 999), "damaged"),
    ):
        path.write_bytes(content)
        assert said in refusal(path)
    assert "not an archive of sind" in refusal(archives.pack(path, {"other": b""}))


def test_no_cut_and_no_flipped_bit_goes_unnoticed(path):
    whole, chance = archives.FORMAT_1.read_bytes(), random.Random(1)
    header = 10  # gzip does not check its own time stamp
    for place in [len(whole) - 1, len(whole) - 8, *chance.sample(range(header, len(whole)), 25)]:
        for content in (whole[:place], whole[:place] + bytes([whole[place] ^ 16]) + whole[place + 1 :]):
            path.write_bytes(content)
            with pytest.raises(InputError):
                check(path)
