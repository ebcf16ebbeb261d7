"""`sind verify`."""

import os
from pathlib import Path

import click

from sind_monitoring.cli.common import App, Duration, cluster_argument, output_option, pass_app
from sind_monitoring.cli.help import Command
from sind_monitoring.errors import InputError, SindError


@click.command(cls=Command)
@cluster_argument()
@click.option("--since", type=Duration(), help="How far back to judge [default: since creation].")
@click.option("--rules", metavar="FILE", help="A file of assertions and exceptions.")
@click.option("--allow", multiple=True, metavar="REGEX", help="Allow matching findings; repeatable.")
@click.option("--strict", is_flag=True, help="Count expected errors too.")
@click.option("--junit", metavar="FILE", help="Also write JUnit XML.")
@click.option("--markdown", metavar="FILE", help="Also write Markdown.")
@click.option(
    "--wait", type=Duration(), help="How long to wait for late data [default: a scrape interval plus 45s]."
)
@output_option
@pass_app
def verify(
    app: App,
    cluster: str | None,
    since: float | None,
    rules: str | None,
    allow: tuple[str, ...],
    strict: bool,
    junit: str | None,
    markdown: str | None,
    wait: float | None,
    output: str,
) -> None:
    """Judge a monitored cluster. Exits with 0 for a pass, 1 for a violation, and 3 if it cannot tell.

    Violations are logged errors, failed daemons, OOM kills, down nodes and broken rules. Errors that sind's
    commands or users' jobs explain are expected; -v lists them.

    $ sind verify --rules rules.yaml --junit verdict.xml
    """
    from sind_monitoring.saving import check_destination, save
    from sind_monitoring.verify import formats, live
    from sind_monitoring.verify.model import EXIT_CODES
    from sind_monitoring.verify.rules import load

    chosen = load(rules, strict=strict).allowing(allow)
    files = {"--junit": (junit, formats.junit), "--markdown": (markdown, formats.markdown)}
    taken = {os.path.realpath(rules): "--rules"} if rules else {}
    for flag, (path, _) in files.items():
        if path is not None:
            check_destination(path, flag)
            if (other := taken.setdefault(os.path.realpath(path), flag)) != flag:
                raise InputError(f"{other} and {flag} name the same file", "give each its own")

    ctx = click.get_current_context()
    try:
        verdict = live.verify(app.realm(), app.cluster(cluster), chosen, since=since, wait=wait)
    except InputError:
        raise
    except SindError as error:  # such as a dead Docker, which is no violation
        click.echo(f"Error: {error}", err=True)
        ctx.exit(EXIT_CODES["unknown"])
    for path, render in files.values():
        if path is not None:
            save(Path(path), render(verdict).encode())
    if output == "json":
        click.echo(formats.json(verdict), nl=False)
    else:
        click.echo(verdict.text(everything=app.verbose))
    ctx.exit(verdict.exit_code)
