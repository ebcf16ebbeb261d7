"""Compares what users see with the files in tests/data/pinned. SIND_REPIN=1 writes those files anew."""

import difflib
import os
from pathlib import Path

import pytest

FOLDER = Path(__file__).parents[1] / "data/pinned"
REPIN = os.environ.get("SIND_REPIN") == "1"
REMEDY = "if users are meant to see this change, run the test with SIND_REPIN=1 and review the difference"


def assert_pinned(name, text):
    path = FOLDER / name
    if REPIN:
        path.write_text(text, encoding="utf-8")
    pinned = path.read_text(encoding="utf-8")
    if text != pinned:
        lines = difflib.unified_diff(pinned.splitlines(), text.splitlines(), name, "now", lineterm="", n=2)
        pytest.fail("\n".join([*lines, REMEDY]), pytrace=False)


def sections(texts):
    """Several texts as one, each under its name."""
    return "".join(f"==> {name} <==\n{text.rstrip()}\n\n" for name, text in texts.items())
