"""The page of `sind compare` in a browser."""

from playwright.sync_api import expect

from sind_monitoring.experiments import comparison, page
from tests.support.browser import chromium, visit  # noqa: F401
from tests.support.schedules import BACKFILL, BUILTIN, repeats

MARKUP = "</script><img src=x onerror=alert(1)>"


def opened_page(visit, tmp_path, **sides):  # noqa: F811
    named = comparison.sides(list(sides), list(sides.values()))
    file = tmp_path / "compare.html"
    file.write_text(page.html(comparison.compare(named), named))
    opened = visit(file.as_uri())
    assert opened.requests == [file.as_uri()]
    return opened.page


def place(canvas, share, cpu):
    """The point of a timeline at this share of its axis, in the row of this CPU."""
    return {"x": 76 + share * (canvas.bounding_box()["width"] - 90), "y": 10 + 20 * cpu}


def test_both_schedules_are_on_one_axis(visit, tmp_path):  # noqa: F811
    shown = opened_page(visit, tmp_path, builtin=repeats(BUILTIN, 0, 0), backfill=repeats(BACKFILL, 0, 0))
    expect(shown.locator(".conclusion")).to_contain_text("backfill wins")
    expect(shown.locator("#side-by-side tr", has_text="Makespan").locator("td.better")).to_contain_text(
        "-30s"
    )
    builtin, backfill = shown.locator("#timelines canvas").all()
    tip = shown.locator("#tip")
    for canvas, seconds, cpu, job in ((builtin, 100, 0, 3), (backfill, 20, 1, 3), (backfill, 70, 1, 2)):
        canvas.hover(position=place(canvas, seconds / 110, cpu))
        expect(tip).to_contain_text(f"Job {job}:")
    expect(tip.locator(".row")).to_have_text(["builtinwaited 59s", "backfillwaited 59s"])
    for canvas, seconds, cpu in ((builtin, 20, 1), (backfill, 100, 0)):
        canvas.hover(position=place(canvas, seconds / 110, cpu))
        expect(tip).to_be_hidden()

    builtin.drag_to(builtin, source_position=place(builtin, 0, 0), target_position=place(builtin, 0.25, 0))
    expect(shown.locator("#unzoom")).to_be_visible()
    backfill.hover(position=place(backfill, 0.9, 1))
    expect(tip).to_contain_text("Job 3:")


def test_a_users_text_stays_text_and_a_run_without_starts_is_drawn(visit, tmp_path):  # noqa: F811
    rows = [[(*row[:4], MARKUP) for row in own] for own in (BUILTIN, BACKFILL)]
    sides = {MARKUP: repeats(rows[0], 0), "b": repeats(rows[1], 0), "none": repeats([], 0)}
    shown = opened_page(visit, tmp_path, **sides)
    expect(shown.locator("h1")).to_contain_text(MARKUP)
    shown.locator("#color-by").select_option("user")
    expect(shown.locator("#job-legend")).to_have_text(MARKUP)
    row = shown.locator(".moved tbody tr", has_text=MARKUP)
    row.click()
    expect(row).to_have_attribute("aria-selected", "true")
    assert (shown.locator("img").count(), shown.locator("#timelines canvas").count()) == (0, 3)
