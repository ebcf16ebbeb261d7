"""A site's files as people save and paste them."""

import shutil
from pathlib import Path

import pytest

from sind_monitoring.api import import_site
from sind_monitoring.errors import InputError

SITE = Path(__file__).parents[2] / "data/site"


@pytest.fixture
def changed(tmp_path):
    def call(pattern, form):
        for path in shutil.copytree(SITE, tmp_path / "site").glob(pattern):
            path.write_bytes(form(path.read_text()))
        return import_site(tmp_path / "site").document

    return call


@pytest.mark.parametrize(
    ("pattern", "form"),
    [
        pytest.param("*", lambda text: text.replace("\n", "\r\n").encode("utf-16"), id="PowerShell"),
        pytest.param("*", lambda text: text.replace("\n", "\n\ufeff", 1).encode("utf-8-sig"), id="joined"),
        pytest.param("*.cfg", lambda text: text.replace(" - ", "\t-\t").encode(), id="tabs"),
        pytest.param("*.cfg", lambda text: text.replace("\n", "\n    ").encode(), id="indented"),
        pytest.param("*.cfg", lambda text: text.replace("ask ", "Bo's \u201cx\u201d ").encode(), id="prose"),
    ],
)
def test_a_site_reads_the_same_however_it_is_saved(pattern, form, changed):
    assert changed(pattern, form) == import_site(SITE).document


@pytest.mark.parametrize(
    ("name", "old", "new", "message"),
    [
        ("topology.conf", " ", "\xa0", "topology.conf:1: .*no-break spaces"),
        ("slurm.conf", '"', "\u201d", "slurm.conf:38: .*curly quotes"),
        ("tiger.cfg", "'", "\u2019", "tiger.cfg:1: .*curly quotes"),
    ],
)
def test_what_a_page_left_in_a_line_is_named(name, old, new, message, changed):
    with pytest.raises(InputError, match=message):
        changed(name, lambda text: text.replace(old, new).encode())
