import pytest

from sind_monitoring.config.model import MIB, Hardware
from sind_monitoring.config.values import check_name, hardware, parse_duration, parse_size
from sind_monitoring.config.yaml_document import from_yaml
from tests.unit.config.reading import refusal


@pytest.mark.parametrize(
    ("text", "size"),
    [
        *(
            (text, 512 * MIB)
            for text in ("512m", "512M", "512MB", "512Mi", "512 MiB", "0.5g", ".5G", "524288k")
        ),
        ("1.5g", 1536 * MIB),
        ("1Gi", 1024 * MIB),
        ("2t", 2 * 1024**4),
        ("1000", 1000),
        ("1000b", 1000),
    ],
)
def test_sizes_are_powers_of_1024(text, size):
    assert parse_size(text) == size


@pytest.mark.parametrize(
    "text", ["", "m", "-1m", "1,5g", "50%", "1e3", "12x", "1i", "inf", "\u0665m", "1g1m"]
)
def test_bad_size(text):
    assert "is not a size" in refusal(parse_size, text)


def test_huge_size():
    assert "too large" in refusal(parse_size, "8e")


@pytest.mark.parametrize(
    ("text", "seconds"),
    [
        ("30s", 30),
        ("5m", 300),
        ("5 min", 300),
        ("1h30m", 5400),
        ("1h 30m", 5400),
        ("1.5h", 5400),
        ("7d", 604800),
        ("2w", 1209600),
        ("500ms", 0.5),
        ("9ms", 0.009),
        ("90", 90),
        ("5M", 300),
        ("1H30Min", 5400),
        ("01:30:00", 5400),
        ("10:00", 600),
        ("90:05", 5405),
        ("2-12", 216000),
        ("2-12:30", 217800),
        ("2-00:00:01", 172801),
        ("0", 0),
    ],
)
def test_durations(text, seconds):
    assert parse_duration(text) == seconds


@pytest.mark.parametrize(
    "text", ["", "s", "-5m", "1h30", "5x", "1:", "2-", "1:2:3:4", "1,5h", "1" * 30 + "s"]
)
def test_bad_duration(text):
    assert "is not a duration" in refusal(parse_duration, text)


@pytest.mark.parametrize(("text", "seconds"), [("01:30:00", 5400), ("1:30:00", 5400), ("2-12", 216000)])
def test_yaml_does_not_take_a_time_for_a_number_of_its_own(text, seconds):
    field = from_yaml(f"timeLimit: {text}", "w.yaml").pairs("a map")["timeLimit"]
    assert (field.word(), field.seconds(1, 10**6, "a time")) == (text, seconds)


def test_huge_duration():
    assert "too long" in refusal(parse_duration, "3651d")


@pytest.mark.parametrize("name", ["a", "42", "ci-42", "a" * 40])
def test_names(name):
    assert check_name("realm", name) == name


@pytest.mark.parametrize(
    ("name", "offer"),
    [("My_Test", "my-test"), ("a.b", "a-b"), ("-a", "a"), ("a-", "a"), ("a\n", "a"), ("", "dev")],
)
def test_bad_name_is_mended_in_the_message(name, offer):
    message = refusal(check_name, "realm", name)
    assert message.startswith("realm name")
    assert message.endswith(f'such as "{offer}"')


def test_long_name():
    assert "has 64 characters; use at most 63" in refusal(check_name, "cluster", "a" * 64)


def test_hardware_replaces_values_and_adds_to_lists():
    base = Hardware(cpus=4, cap_add=("NET_ADMIN", "BPF"), cap_drop=("MKNOD",), devices=("/dev/fuse",))
    changed = hardware(
        base, memory="1g", cap_add=["cap_mknod"], cap_drop=["BPF"], devices=["/dev/kvm:rw", "/dev/fuse"]
    )
    assert changed == Hardware(
        cpus=4,
        memory=1024 * MIB,
        cap_add=("NET_ADMIN", "MKNOD"),
        cap_drop=("BPF",),
        devices=("/dev/fuse", "/dev/kvm:rw"),
    )
    assert hardware(base) == base


@pytest.mark.parametrize(
    "image",
    [
        "debian",
        "sind-node:26.05",
        "registry.example/a_b/c__d:V1.0-rc",
        "localhost:5000/node",
        "Registry.Example:5000/node:1@sha256:" + "a" * 64,
        "sha256:" + "0" * 64,
    ],
)
def test_image_names(image):
    assert hardware(Hardware(), image=image).image == image


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ({"image": "Node"}, "not an image name"),
        ({"image": "https://registry.example/node"}, "not an image name"),
        ({"image": "node:"}, "not an image name"),
        ({"cpus": -1}, "cannot have -1 CPUs"),
        ({"cpus": 1025}, "cannot have 1025 CPUs"),
        ({"memory": "512"}, "a number without a unit is bytes"),
        ({"memory": "5m"}, "use at least 6m"),
        ({"tmp_size": "0"}, "too small for /tmp"),
        ({"cap_add": ["SYSADMIN"]}, 'did you mean "SYS_ADMIN"?'),
        ({"cap_drop": ["x"]}, "capabilities(7)"),
        ({"cap_add": ["bpf"], "cap_drop": ["CAP_BPF"]}, "both added and dropped"),
        ({"devices": ["dev/fuse"]}, "absolute paths"),
        ({"devices": ["/dev/fuse:x"]}, "absolute paths"),
        ({"security_opt": ["aparmor=unconfined"]}, 'did you mean "apparmor"?'),
        ({"security_opt": ["seccomp"]}, "has no value"),
        ({"security_opt": ["seccomp=absent.json"]}, "cannot read absent.json"),
    ],
)
def test_bad_hardware(flags, cause):
    assert cause in refusal(hardware, Hardware(), **flags)


def test_seccomp_profile_is_read_as_dockers_command_line_reads_it(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "good.json").write_text('{\n  "defaultAction": "SCMP_ACT_ALLOW"\n}\n')
    (tmp_path / "bad.json").write_text("{")
    options = hardware(Hardware(), security_opt=["seccomp=good.json", "seccomp=unconfined"]).security_opt
    assert options == ('seccomp={"defaultAction":"SCMP_ACT_ALLOW"}', "seccomp=unconfined")
    assert "is not JSON" in refusal(hardware, Hardware(), security_opt=["seccomp=bad.json"])
