"""What all commands share: the global options, the realm they act on, and common parameters."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping
from functools import cached_property
from importlib import import_module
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


def cluster_argument(default: str | None = "default") -> Callable[[F], F]:
    return click.argument("cluster", required=False, default=default, shell_complete=complete_cluster)


output_option = click.option(
    "-o", "--output", type=click.Choice(["human", "json"]), default="human", help="The output format."
)
wait_option = click.option(
    "--wait", type=Duration(), default="5m", show_default=True, help="How long to wait until all is ready."
)


class LazyGroup(click.Group):
    """`table` maps a name to `module:attribute` within this package, and to its line in the help."""

    def __init__(self, *args: Any, table: Mapping[str, tuple[str, str]], **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.table = table

    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted(self.table)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.table:
            return None
        module, attribute = self.table[cmd_name][0].split(":")
        command: click.Command = getattr(import_module(f"{__package__}.{module}"), attribute)
        return command

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        if args[0] not in self.table and not args[0].startswith("-") and not ctx.resilient_parsing:
            from sind_monitoring.text import nearest

            guess = f' (did you mean "{name}"?)' if (name := nearest(args[0], self.table)) else ""
            ctx.fail(f'no command "{args[0]}"{guess}')
        return super().resolve_command(ctx, args)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl([(name, self.table[name][1]) for name in self.list_commands(ctx)])
