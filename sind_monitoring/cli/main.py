"""The `sind` command: the table of subcommands, and the one place where errors are shown."""

import atexit
import gc
import os
import signal
import sys
from types import FrameType

import click

from sind_monitoring import __version__
from sind_monitoring.cli import streams
from sind_monitoring.cli.common import App, global_options
from sind_monitoring.cli.help import LazyGroup
from sind_monitoring.errors import FolderGoneError, InputError, SindError

# The commands by task. A module is imported only when its command runs.
COMMANDS = {
    "Start here": {
        "doctor": ("status:doctor", "Check that this host can run clusters."),
        "demo": ("demo:demo", "Create a cluster with a workload, and show its dashboards."),
    },
    "Create and change clusters": {
        "create": ("lifecycle:create", "Create a cluster, or add workers to one."),
        "delete": ("lifecycle:delete", "Delete a cluster, some workers, or the whole realm."),
        "apply": ("apply:apply", "Apply a changed cluster file to a running cluster."),
        "render": ("render:render", "Check a cluster file, and write what it generates."),
        "import": ("import_site:import_site", "Make a cluster file from a site's slurm.conf."),
        "connect": ("connect:connect", "Connect your own containers to the realm's networks."),
        "disconnect": ("connect:disconnect", "Disconnect them again."),
    },
    "Run commands and jobs": {
        "exec": ("execute:execute", "Run a command on a node."),
        "enter": ("execute:enter", "Open a shell on a node."),
        "job": ("job:job", "List, inspect, await and cancel jobs."),
    },
    "See what happens": {
        "status": ("status:status", "Show the state of a cluster's daemons, and what is wrong."),
        "get": ("get:get", "Show clusters, nodes, logs, alerts and more."),
        "logs": ("execute:logs", "Show one node's journal."),
        "query": ("query:query", "Run a PromQL query."),
        "dashboard": ("dashboard:dashboard", "Open the dashboards in a browser."),
        "port-forward": ("dashboard:port_forward", "Reach a monitoring service on a local port."),
    },
    "Judge and keep a run": {
        "verify": ("verify:verify", "Judge a cluster: pass, fail, or cannot tell."),
        "report": ("report:report", "Write the dashboards to one HTML page."),
        "export": ("export:export", "Save a cluster's metrics, logs, jobs and configs in one file."),
        "open": ("export:open_archive", "Open an exported run."),
    },
    "Operate nodes": {
        "power": ("power:power", "Switch nodes on and off, reboot or freeze them."),
        "restart": ("power:restart", "Restart a daemon."),
        "drain": ("drain:drain", "Give workers no new jobs, and requeue theirs at a deadline."),
        "undrain": ("drain:undrain", "Check drained workers, and put them back in service."),
        "maintenance": ("drain:maintenance", "Start or end the maintenance of workers."),
        "rollout": ("drain:rollout", "Drain workers in batches, run a command, and undrain them."),
        "validate": ("validate:validate", "Check workers: daemons, hardware, network and load."),
        "health": ("health:health", "Count the workers by state, and name those that keep failing."),
    },
    "Compare schedules": {
        "workload": ("experiments:workload", "Replay job classes or a trace on a cluster."),
        "compare": ("experiments:compare", "Compare the schedules of clusters, exports or cluster files."),
    },
    "Manage sind": {
        "images": ("images:images", "Build, list, save and load the images."),
        "upgrade": ("lifecycle:upgrade", "Upgrade or repair the monitoring stack."),
        "completion": ("about:completion", "Print the shell completion script."),
        "help": ("about:show_help", "Show a command's help."),
        "version": ("about:version", "Print the version."),
    },
}
# Commands of the Go program sind.
INSTEAD = {
    "ssh": "use sind enter --node NODE, or sind exec --node NODE -- COMMAND",
    "mcp": "use the commands with -o json, or the Python API",
    "ui": "use sind dashboard",
}


@click.group(
    cls=LazyGroup,
    sections=COMMANDS,
    instead=INSTEAD,
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(__version__, message="sind-monitoring %(version)s", help="Print the version.")
@global_options
def sind() -> None:
    """Real Slurm clusters in Docker, with metrics, logs and dashboards.

    A realm is a set of clusters that share a network and a monitoring stack.

    $ sind create cluster --monitoring
    $ sind exec -- srun hostname
    $ sind dashboard
    $ sind delete cluster
    """


class _Signalled(BaseException):
    """SIGTERM or SIGHUP, raised so that rollbacks run as they do on Ctrl-C."""

    def __init__(self, number: int) -> None:
        self.number = number


def _unwind(number: int, _: FrameType | None) -> None:
    raise _Signalled(number)


def run(arguments: list[str] | None = None) -> int:
    """Runs a command line and returns its exit code."""
    try:
        code = sind.main(arguments, standalone_mode=False, obj=App())
    except click.exceptions.NoArgsIsHelpError as error:
        click.echo(error.format_message(), err=True)
    except click.UsageError as error:
        where = f"; see {error.ctx.command_path} --help" if error.ctx else ""
        click.echo(f"Error: {' '.join(error.format_message().split()).rstrip('.')}{where}", err=True)
    except click.ClickException as error:
        error.show()
    except (SindError, OSError) as failure:
        if os.environ.get("SIND_TRACEBACK"):
            raise
        if isinstance(failure, InputError) and isinstance(failure.__cause__, BrokenPipeError):
            return 128 + signal.SIGPIPE  # --out named a pipe
        _show(_explain(failure))
    except click.Abort:
        return 128 + signal.SIGINT
    else:
        return code if isinstance(code, int) else 0
    return 1


def _show(error: SindError) -> None:
    click.echo(f"Error: {error}", err=True)
    for line in [*error.details.splitlines(), *getattr(error, "__notes__", ())]:
        click.echo(f"  {line}", err=True)


def _explain(failure: SindError | OSError) -> SindError:
    """Puts into one line a failure of this host that no command expected, such as a full /tmp."""
    cause = failure if isinstance(failure, OSError) else failure.__context__
    if isinstance(cause, FileNotFoundError) and not os.path.isabs(cause.filename or ""):
        try:
            os.getcwd()
        except FileNotFoundError:
            return FolderGoneError()
    if isinstance(failure, SindError):
        return failure
    reason = failure.strerror or str(failure)
    return SindError(f"{failure.filename}: {reason}" if failure.filename else reason)


def main() -> None:
    streams.guard()
    # Collections while modules load, and the one at exit, find nothing and take a tenth of a short command.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    for number in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) is signal.SIG_DFL:
            signal.signal(number, _unwind)
    try:
        code = run()
    except streams.OutputLostError:
        code = 0  # the loss decides
    except _Signalled as signalled:
        code = 128 + signalled.number
    sys.exit(streams.exit_code(code))
