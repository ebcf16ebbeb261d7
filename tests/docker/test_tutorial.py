"""The tutorial, replayed as it stands in one shell. Each output that it shows must appear."""

import re
import subprocess
import sys
from pathlib import Path

PAGE = (Path(__file__).parents[2] / "docs/tutorial.md").read_text()
STEPS = re.findall(r"```sh\n(.*?)```\n(?:```text\n(.*?)```)?", PAGE, re.DOTALL)
END = "--- end of step ---"


def pattern(shown):
    """Seconds and the widths of columns vary, and ... stands for the rest of a line."""
    words = (
        ".*" if word == "..." else r"\S+s" if re.fullmatch(r"[\d.]+s", word) else re.escape(word)
        for word in shown.split()
    )
    # The page tells of this one finding, which a busy host adds.
    return " *" + " +".join(words).replace("no +findings", "(no findings|1 expected)")


def test_the_tutorial(sind):
    script = "".join(f"{commands}echo '{END}'\n" for commands, _ in STEPS)
    result = subprocess.run(
        ["bash", "-ec", script],
        cwd=sind.folder,
        env=sind.env | {"PATH": f"{Path(sys.executable).parent}:{sind.env['PATH']}"},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
    )
    assert result.returncode == 0, result.stdout + result.stderr
    assert "No such file or directory" in "".join(shown for _, shown in STEPS)
    for (commands, shown), printed in zip(STEPS, result.stdout.split(END)[:-1], strict=True):
        lines = iter(printed.splitlines())
        for expected in shown.splitlines():
            assert any(re.fullmatch(pattern(expected), line) for line in lines), (commands, expected, printed)
    assert (sind.folder / "tutorial/report.html").stat().st_size > 0
    assert sind.resources() == []
