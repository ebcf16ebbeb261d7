"""What all commands share: the global options, the realm they act on, and common parameters."""

from __future__ import annotations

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


class App:
    """The settings of one run. Docker is contacted only when a command asks for it."""

    def __init__(self) -> None:
        self.realm_flag: str | None = None
        self.offline = offline_by_default()
        self.verbose = False
        self.quiet = False

    def realm_name(self, from_file: str | None = None) -> str:
        """The flag, else the cluster file's key, else SIND_REALM, else the default."""
        from sind_monitoring.config.values import check_name
        from sind_monitoring.realm.names import DEFAULT_REALM

        if self.realm_flag is not None:
            return check_name("realm", self.realm_flag)
        return check_name("realm", from_file or os.environ.get("SIND_REALM") or DEFAULT_REALM)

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
        if cluster is not None:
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
        _global("-v --verbose", "verbose", is_flag=True, help="Show every step."),
        _global("-q --quiet", "quiet", is_flag=True, help="Show no progress."),
    ]
    for option in reversed(options):
        function = option(function)
    return function


def pass_app(function: Callable[..., Any]) -> Callable[..., Any]:
    """Gives a command the global options, and the App as its first argument. Put it right above the def."""
    from functools import wraps

    @wraps(function)
    def with_app(*args: Any, **kwargs: Any) -> Any:
        from sind_monitoring.cli.output import show_progress

        app = click.get_current_context().find_root().ensure_object(App)
        show_progress(verbose=app.verbose, quiet=app.quiet)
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


output_option = click.option(
    "-o", "--output", type=click.Choice(["human", "json"]), default="human", help="The output format."
)
wait_option = click.option(
    "--wait", type=Duration(), default="5m", show_default=True, help="How long to wait until all is ready."
)
