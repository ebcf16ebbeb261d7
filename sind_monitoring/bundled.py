"""Finds the folders that ship with the package."""

from functools import cache
from pathlib import Path
from typing import Literal

PACKAGE = Path(__file__).resolve().parent


def folder(name: Literal["templates", "dashboards", "images"]) -> Path:
    """A wheel holds the folders under `_data`; a checkout holds them beside the package."""
    installed = PACKAGE / "_data"
    return (installed if installed.is_dir() else PACKAGE.parent) / name


@cache
def text(name: str) -> str:
    """A file of `templates/` that is used as it is."""
    return (folder("templates") / name).read_text(encoding="utf-8")
