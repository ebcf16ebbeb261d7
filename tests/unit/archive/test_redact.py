import base64
import random
import textwrap

import pytest

from sind_monitoring.archive import configs, samples
from sind_monitoring.archive.format import Series
from sind_monitoring.archive.redact import Redactor, passwords
from sind_monitoring.config.model import ClusterSpec, SlurmSections

KEY = random.Random(1).randbytes(128)
REDACTOR = Redactor([KEY], ["hunter2", "it's #long\\enough", "slurm", "alice", "ab"], ["alice"])


@pytest.mark.parametrize(
    "spelled",
    [
        base64.b64encode(KEY).decode(),
        base64.urlsafe_b64encode(KEY).decode(),
        base64.b64encode(b"key=" + KEY).decode(),
        *textwrap.wrap(base64.b64encode(KEY).decode(), 76),
        KEY.hex(),
        KEY.hex().upper()[7:22],
        max(KEY.replace(b"\0", b"\n").splitlines(), key=len).strip().decode(errors="replace"),
        "hunter2",
        "it's #long\\enough",
        "it's \\#long\\\\enough",
        "it''s #long\\\\enough",
        base64.b64encode(b"hunter2").decode().rstrip("="),
        "eyJhbGciOiJIUzI1NiJ9.eyJzdW4iOiJyb290In0.c2lnbmF0dXJlLXNpZ25hdHVyZQ",
    ],
)
def test_a_secret_is_found_however_it_is_spelled(spelled):
    assert REDACTOR.text(f"saw {spelled} here") == "saw [redacted] here"


@pytest.mark.parametrize(
    "text",
    [
        "slurmctld started by slurm for alice in ab",
        "hunter22 is another word",
        "/var/spool/slurmd/job00001/slurm_script 0123456789abcdef0123456789abcdef",
        "fetching http://db:6819/a@b",
    ],
)
def test_other_text_stays(text):
    assert REDACTOR.text(text) == text


def test_a_password_that_is_an_everyday_word_goes_only_where_it_is_set():
    assert REDACTOR.weak == {"slurm", "alice", "ab"}
    assert (
        REDACTOR.config("SlurmUser=slurm\nStoragePass=slurm\n") == "SlurmUser=slurm\nStoragePass=[redacted]\n"
    )
    assert REDACTOR.text("debug: StoragePass = slurm") == "debug: StoragePass = [redacted]"


@pytest.mark.parametrize(
    "line",
    [
        "storagepass = zzz",
        'StoragePass="zzz zzz"',
        "#StoragePass=zzz",
        "StoragePass=zzz\\\nzzz",
        "StoragePass=\\\n  zzz",
        "JobCompPass=zzz",
        "ProfileInfluxDBPass=zzz",
        "JobCompLoc=https://elastic:zzz@example.org/jobs",
        "required plugin.so token=zzz",
    ],
)
def test_a_setting_loses_its_password_even_if_that_is_not_known(line):
    cleaned = Redactor([], []).config(f"{line}\nDbdHost=db\n")
    assert "zzz" not in cleaned
    assert cleaned.endswith("\nDbdHost=db\n")


def test_passwords_are_read_as_slurm_reads_them():
    text = 'StoragePass="a b\\#c" # old\nAccountingStoragePass=/run/munge/socket\nJobCompPass=/x\nDbdHost=db'
    assert passwords(text) == {"a b#c", "/x"}
    found = configs.sort({"slurmdbd.conf.d/a.conf": b"StoragePass=changed"})
    spec = ClusterSpec(slurm=SlurmSections(slurmdbd={"a": "StoragePass=first"}))
    assert found.passwords(spec) == {"changed", "first"}


def test_keys_are_told_from_configs():
    files = {
        "slurm.conf": b"AuthAltParameters=disable_token_creation,jwt_key=/etc/slurm/own\n",
        "own": b"a key that is text",
        "slurm.key": b"another",
        "jwt_hs256.key.bak": b"a copy",
        "tls/server": b"-----BEGIN PRIVATE KEY-----",
        "plugin.so": b"\x7fELF\0",
        "odd\nname": b"",
    }
    found = configs.sort(files)
    assert (list(found.texts), found.skipped, len(found.keys)) == (
        ["slurm.conf"],
        ["odd\nname", "plugin.so"],
        4,
    )


def test_series_stay_apart_and_keep_their_names():
    given = [
        Series({"__name__": "hunter2", "name": name}, [1], [1.0]) for name in ("hunter2", KEY.hex(), "x")
    ]
    assert [series.metric for series in samples.redacted(given, REDACTOR)] == [
        {"__name__": "hunter2", "name": "[redacted]"},
        {"__name__": "hunter2", "name": "[redacted]", "redacted": "2"},
        {"__name__": "hunter2", "name": "x"},
    ]
