"""`sind doctor`."""

import click

from sind_monitoring.cli.common import App, output_option, pass_app
from sind_monitoring.cli.output import print_json

MARKS = {"ok": "✓", "warning": "!", "failed": "✗", "unknown": "?"}


@click.command()
@output_option
@pass_app
def doctor(app: App, output: str) -> None:
    """Check the engine, cgroups, inotify, disk, images and host DNS. Exits 1 if no cluster could run."""
    from sind_monitoring.status.doctor import examine

    findings = examine(lambda: app.engine, offline=app.offline)
    if output == "json":
        print_json({"schema_version": 1, "checks": findings})
    else:
        for finding in findings:
            click.echo(f"{MARKS[finding.status]} {finding.check}: {finding.detail}")
            if finding.fix:
                click.echo(f"    fix: {finding.fix}")
    if any(finding.status == "failed" for finding in findings):
        click.get_current_context().exit(1)
