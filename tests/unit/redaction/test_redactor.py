import base64
import json
import random
import textwrap

import pytest

from sind_monitoring.archive import samples
from sind_monitoring.archive.format import Series
from sind_monitoring.config.model import ClusterSpec, SlurmSections
from sind_monitoring.engine.types import File
from sind_monitoring.redaction import configs
from sind_monitoring.redaction.configs import passwords
from sind_monitoring.redaction.redactor import Redactor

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
        "error: _slurm_rpc_auth_token: attempt to retrieve a token for a different user=bob by UID=2000",
        "cannot open /etc/passwd: No such file",
        "error: Munge decode failed: Invalid credential",
        "Reading the bypass=2 of PWD=/data for alice@example.org",
        "Job 3 ended on signal=9, see http://controller:6817/metrics?format=text",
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
    found = configs.sort({"slurmdbd.conf.d/a.conf": File(b"StoragePass=changed", 0o600)})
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
    found = configs.sort({path: File(content) for path, content in files.items()})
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


def test_what_not_everybody_may_read_is_left_out_and_its_secrets_are_known():
    found = configs.sort(
        {
            "slurmdbd.conf": File(b"DbdHost=db", 0o600),
            "slurmdbd.conf.bak": File(b"StoragePass=earlier", 0o600),
            "site.env": File(b"API_KEY=K3y-of-the-site\nTOKEN=$OTHER\n", 0o640),
            "influx": File(b"a-bare-t0ken\n", 0o400),
            "closed": File(None, 0o750),
            "closed/notes": File(b"two words"),
            "open": File(None, 0o755),
            "open/prolog.sh": File(b"password: In-the-op3n\ntoken = os.getenv('X')\n", 0o755),
        }
    )
    assert (list(found.texts), found.skipped) == (["open/prolog.sh", "slurmdbd.conf"], [])
    assert found.passwords(None) == {"earlier", "K3y-of-the-site", "a-bare-t0ken", "In-the-op3n"}


def test_code_and_prose_set_no_secret_but_a_plain_word_may_be_one():
    lua = "-- Bad token: Invalid argument\nlocal first_pass = slurm.SUCCESS\nlocal token = job_desc.comment\n"
    files = {
        "a.lua": File(lua.encode()),
        "b.yaml": File(b"password: sunshine\napi_key: Ab3x9\ntoken: true\n"),
    }
    assert configs.sort(files).passwords(None) == {"sunshine", "Ab3x9"}


def test_json_stays_json():
    text = json.dumps({"url": "http://h/x?token=abc", "expr": 'sum(lic{token="abc"})', "password": "abc"})
    assert json.loads(REDACTOR.text(text)) == json.loads(text.replace("abc", "[redacted]"))


def test_a_private_key_is_taken_out_of_a_jobs_output_also_if_it_is_cut():
    begin, end = (f"-----{word} OPENSSH PRIVATE KEY-----" for word in ("BEGIN", "END"))
    body, text = "b3BlbnNzaC1r\nZXktdjEAAAA=", Redactor([], []).text
    assert text(f"a\n{begin}\n{body}\n{end}\nb") == f"a\n{begin}\n[redacted]\n{end}\nb"
    assert text(f"{begin}\n{body}") == f"{begin}\n[redacted]"
    assert text(f"{body}\n{end}\nb") == f"[redacted]\n{end}\nb"
