"""What all commands share: the global options, the realm they act on, and common parameters."""

from __future__ import annotations

import math
import os
from collections.abc import Callable, Iterable
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypeVar

import click

from sind_monitoring.engine.images.facts import offline_by_default
from sind_monitoring.errors import InputError

if TYPE_CHECKING:
    from sind_monitoring.engine.client import Engine
    from sind_monitoring.engine.images.store import Images
    from sind_monitoring.realm.realm import Realm

F = TypeVar("F", bound=Callable[..., Any])

STYLES = click.Choice(["auto", "tty", "counter", "plain", "none"])
FORMATS = click.Choice(["human", "json"])


def variable(name: str, kind: Any) -> Any:
    """An environment variable, read by a click type. None if it is unset or empty."""
    if not (text := os.environ.get(name)):
        return None
    try:
        return kind.convert(text, None, None)
    except click.BadParameter as error:
        raise InputError(f"{name}: {error.message.rstrip('.')}") from error


class App:
    """The settings of one run. Docker is contacted only when a command asks for it."""

    def __init__(self) -> None:
        self.realm_flag: str | None = None
        self.offline = offline_by_default()
        self.verbose = False
        self.quiet = False
        self.progress: str | None = None
        self.progress_log: str | None = None

    def show_progress(self) -> None:
        """Completes the options on progress from the variables, and puts them into effect."""
        from sind_monitoring.cli.output import show_progress

        self.verbose = self.verbose or (not self.quiet and bool(variable("SIND_VERBOSE", click.IntRange(0))))
        show_progress(
            verbose=self.verbose,
            style="none" if self.quiet else self.progress or variable("SIND_PROGRESS", STYLES) or "auto",
            file=self.progress_log or variable("SIND_PROGRESS_LOG", click.STRING),
            timestamps=bool(variable("SIND_LOG_TIMESTAMPS", click.BOOL)),
        )

    def realm_name(self, from_file: str | None = None) -> str:
        """The flag, else the cluster file's key, else SIND_REALM, else the default."""
        from sind_monitoring.config.values import check_name
        from sind_monitoring.realm.names import DEFAULT_REALM

        usual = os.environ.get("SIND_REALM") or DEFAULT_REALM
        return check_name("realm", from_file or usual if self.realm_flag is None else self.realm_flag)

    @cached_property
    def engine(self) -> Engine:
        from sind_monitoring.engine.client import Engine

        return Engine.connect()

    def realm(self, from_file: str | None = None) -> Realm:
        name = self.realm_name(from_file)
        from sind_monitoring.realm.realm import Realm

        return Realm(self.engine, name)

    def cluster(self, name: str | None, *, guess: bool = True) -> str:
        """The cluster that the command acts on. One that deletes or stops something passes `guess=False`."""
        from sind_monitoring.realm.choice import choose_cluster

        return choose_cluster(self.realm(), name, guess=guess)

    def node(self, name: str, cluster: str | None) -> str:
        """Turns NODE[.CLUSTER] into NODE.CLUSTER."""
        return self._with_cluster([name], cluster, guess=True)

    def nodes(self, expressions: Iterable[str], cluster: str | None, *, guess: bool = True) -> str:
        """Turns NODES into one expression in which every name has its cluster."""
        from sind_monitoring.slurm.nodesets import expand

        return self._with_cluster(expand(",".join(expressions)), cluster, guess=guess)

    def _with_cluster(self, names: list[str], cluster: str | None, *, guess: bool) -> str:
        from sind_monitoring.config.values import check_name

        if cluster is not None:
            check_name("cluster", cluster)  # a comma or a * in it would name further nodes
            for name in names:
                check_same_cluster(cluster, name.partition(".")[2] or cluster)
            names = [name.partition(".")[0] for name in names]
        if not all("." in name for name in names):
            cluster = self.cluster(cluster, guess=guess)
        return ",".join(name if "." in name else f"{name}.{cluster}" for name in names)

    def images(self, *, pull: bool = False) -> Images:
        from sind_monitoring.engine.images.store import Images

        if pull and self.offline:
            raise InputError(
                "--pull needs a registry, but sind is offline", "drop --pull, --offline or SIND_OFFLINE"
            )
        return Images(self.engine, offline=self.offline, pull=pull)


def _global(flags: str, attribute: str, **settings: Any) -> Callable[[F], F]:
    def store(ctx: click.Context, _: click.Parameter, value: object) -> None:
        if value not in (None, False):
            setattr(ctx.find_root().ensure_object(App), attribute, value)

    return click.option(*flags.split(), expose_value=False, is_eager=True, callback=store, **settings)


def global_options(function: F) -> F:
    """Lets the global options stand at this level of the command line too."""
    options: list[Callable[[F], F]] = [
        _global("--realm", "realm_flag", metavar="NAME", help="The realm [default: SIND_REALM, or sind]."),
        _global("--offline", "offline", is_flag=True, help="Contact no image registry (SIND_OFFLINE=1)."),
        _global("-v --verbose", "verbose", is_flag=True, help="Show every step (SIND_VERBOSE=1)."),
        _global("-q --quiet", "quiet", is_flag=True, help="Show no progress."),
        _global(
            "--progress",
            "progress",
            type=STYLES,
            metavar="STYLE",
            help="auto, tty (live), counter (elapsed time), plain (lines) or none (SIND_PROGRESS).",
        ),
        _global(
            "--progress-log",
            "progress_log",
            metavar="FILE",
            help="Also append progress there, as JSON lines (SIND_PROGRESS_LOG).",
        ),
    ]
    for option in reversed(options):
        function = option(function)
    return function


def pass_app(function: Callable[..., Any]) -> Callable[..., Any]:
    """Gives a command the global options, and the App as its first argument. Put it right above the def."""
    from functools import wraps

    @wraps(function)
    def with_app(*args: Any, **kwargs: Any) -> Any:
        app = click.get_current_context().find_root().ensure_object(App)
        app.show_progress()
        return function(app, *args, **kwargs)

    return global_options(with_app)


class Duration(click.ParamType):  # type: ignore[type-arg, unused-ignore]  # generic only in newer clicks
    """Such as 90s or 1h30m; the value is seconds."""

    name = "duration"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> float:
        from sind_monitoring.config.values import parse_duration

        try:
            return parse_duration(value) if isinstance(value, str) else float(value)
        except InputError as error:
            self.fail(str(error), param, ctx)


def complete_cluster(ctx: click.Context, _: click.Parameter, start: str) -> list[str]:
    from sind_monitoring.errors import SindError

    try:
        clusters = ctx.find_root().ensure_object(App).realm().inventory().clusters
    except SindError:
        return []
    return [name for name in clusters if name.startswith(start)]


def check_same_cluster(cluster: str, other: str) -> None:
    """Refuses a command line that names two clusters. `other` may have wildcards, as in controller.*."""
    from fnmatch import fnmatchcase

    if not fnmatchcase(cluster, other):
        click.get_current_context().fail(f'both "{cluster}" and "{other}" are given as the cluster; drop one')


def cluster_of(nodes: Iterable[str], cluster: str | None) -> str | None:
    """The cluster on the command line of a command that takes the nodes of only one."""
    from sind_monitoring.slurm.nodesets import expand

    for name in (name for expression in nodes for name in expand(expression)):
        home = name.partition(".")[2]
        if cluster is None and home and "*" not in home:
            cluster = home
        elif cluster is not None and home:
            check_same_cluster(cluster, home)
    return cluster


def _cluster_flag(name: str, default: str, **settings: Any) -> Callable[[F], F]:
    text = f"The cluster [default: SIND_CLUSTER, else {default}]."
    return click.option(
        "--cluster", name, metavar="NAME", shell_complete=complete_cluster, help=text, **settings
    )


# What --cluster says of its default.
DEFAULT_OR_ONLY = '"default", else the only one'
NO_GUESS = '"default"'
WHOLE_REALM = "all of them"


def cluster_option(default: str = DEFAULT_OR_ONLY) -> Callable[[F], F]:
    """Gives a command `cluster`, which is None unless the command line names one. See `App.cluster`."""
    return _cluster_flag("cluster", default)


def cluster_argument(default: str = DEFAULT_OR_ONLY) -> Callable[[F], F]:
    """Like `cluster_option`, and takes the cluster as an argument too."""

    def keep(ctx: click.Context, _: click.Parameter, flag: str | None) -> None:
        ctx.meta["cluster"] = flag

    def merge(ctx: click.Context, _: click.Parameter, name: str | None) -> str | None:
        flag: str | None = ctx.meta.get("cluster")
        if name is not None and flag is not None:
            check_same_cluster(name, flag)
        return flag if name is None else name

    option: Callable[[F], F] = _cluster_flag(
        "flag", default, expose_value=False, is_eager=True, callback=keep
    )
    argument = click.argument("cluster", required=False, callback=merge, shell_complete=complete_cluster)
    return lambda function: argument(option(function))


def tail_option(things: str) -> Callable[[F], F]:
    text = f"Only the last N {things}."
    return click.option("-n", "--tail", type=click.IntRange(0, 10**9), metavar="N", help=text)


def choose_output(ctx: click.Context, option: click.Parameter, given: str | None) -> str:
    """The command's -o, else that of `sind get -o json ...`, else SIND_OUTPUT."""
    chosen: str = given or ctx.meta.get("output") or variable("SIND_OUTPUT", option.type) or "human"
    return chosen


def _choose_wait(ctx: click.Context, option: click.Parameter, given: float | None) -> float | None:
    seconds = variable("SIND_WAIT", option.type) if given is None else given
    return math.inf if seconds == 0 else seconds


def _choose_pull(ctx: click.Context, _: click.Parameter, given: bool) -> bool:
    """Offline, --pull is an error, but a SIND_PULL that was set for all commands is ignored."""
    return given or bool(variable("SIND_PULL", click.BOOL) and not ctx.find_root().ensure_object(App).offline)


def readiness_option(default: float | None, text: str) -> Callable[[F], F]:
    """A --wait for readiness, which SIND_WAIT sets and where 0 is no limit. Other waits have neither."""
    return click.option(
        "--wait", type=Duration(), callback=lambda *given: _choose_wait(*given) or default, help=text
    )


output_option = click.option(
    "-o",
    "--output",
    type=FORMATS,
    callback=choose_output,
    help="The format [default: SIND_OUTPUT, or human].",
)
wait_option: Callable[[Any], Any] = readiness_option(
    300, "How long to wait for readiness; 0 is no limit [default: SIND_WAIT, or 5m]."
)
pull_option = click.option(
    "--pull", is_flag=True, callback=_choose_pull, help="Pull the images even if present (SIND_PULL=1)."
)
