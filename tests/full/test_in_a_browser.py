"""Every dashboard in a real Grafana and a real browser. SIND_TEST_SCREENSHOTS names a folder for pictures."""

import os
from pathlib import Path

import pytest
from playwright.sync_api import expect

from sind_monitoring.boards import load
from tests.support.browser import PATIENCE_MS, chromium  # noqa: F401

# What Grafana says in a panel that it cannot draw. An empty one shows sind's text, or "No data".
CANNOT_DRAW = (
    "Data does not have",
    "Data is missing",
    "Cannot visualize",
    "No graphable",
    "plugin not found",
)


@pytest.fixture(scope="module")
def grafana(real_grafana, full):
    with full.start("dashboard", "--no-open") as command:
        yield command.stdout.readline().partition("/d/")[0]
        command.terminate()


@pytest.mark.parametrize("board", load.builtin(), ids=lambda board: board.uid)
def test_no_panel_of_a_new_cluster_shows_an_error(chromium, grafana, full, board, tmp_path):  # noqa: F811
    # Grafana draws only the panels that are in sight.
    page = chromium.new_page(viewport={"width": 1600, "height": 6000})
    page.set_default_timeout(PATIENCE_MS)
    try:
        page.goto(f"{grafana}/d/{board.uid}?var-realm={full.realm}&var-cluster=default&refresh=1h&kiosk")
        for panel in board.dashboard.panels:
            expect(page.get_by_test_id(f"data-testid Panel header {panel.title}").first).to_be_visible()
        page.wait_for_load_state("networkidle")
        expect(page.get_by_label("Panel loading bar")).to_have_count(0)
        assert page.get_by_test_id("data-testid Panel status error").count() == 0
        text = page.inner_text("body")
        assert [words for words in CANNOT_DRAW if words in text] == []
    finally:
        page.screenshot(path=Path(os.environ.get("SIND_TEST_SCREENSHOTS", tmp_path), f"{board.uid}.png"))
        page.close()
