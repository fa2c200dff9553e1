"""`--catalog` and `--deadline`, which describe the user's Brain to every command."""

import os

import click

_READ_NO_FRAMES = ("addon", "completion", "learn")
"""They leave the environment's catalog alone: it may be the very file that `learn` is to write."""
_APPLY_NO_RULES = (*_READ_NO_FRAMES, "catalog", "rules", "inject", "fault", "held", "serve")


def _install(ctx: click.Context, _: click.Parameter, paths: tuple[str, ...]) -> None:
    if paths or (os.environ.get("VANCE_INSPECT_CATALOG") and ctx.info_name not in _READ_NO_FRAMES):
        from vance_inspect.protocol.catalog import install
        from vance_inspect.protocol.catalog_file import load_catalog

        install(load_catalog(paths or None))


_OPTION = click.Option(
    ["--catalog"],
    type=click.Path(readable=False),
    multiple=True,
    metavar="FILE",
    is_eager=True,  # Filters are checked against the catalog.
    expose_value=False,
    callback=_install,
    help="Add or override message types. May be repeated. Default: $VANCE_INSPECT_CATALOG.",
)


def _install_deadlines(_: click.Context, __: click.Parameter, settings: tuple[str, ...]) -> None:
    if settings or os.environ.get("VANCE_INSPECT_DEADLINE"):
        from vance_inspect.inspection.limits import install_deadlines, parse_deadlines

        install_deadlines(parse_deadlines(settings))


_DEADLINE = click.Option(
    ["--deadline"],
    multiple=True,
    metavar="NAME=SECONDS",
    expose_value=False,
    callback=_install_deadlines,
    help="Change a deadline of the rules, such as turn=300, for a Brain with other timeouts. "
    "May be repeated. Default: $VANCE_INSPECT_DEADLINE.",
)


def with_brain_options(command: click.Command, name: str) -> click.Command:
    if _OPTION not in command.params:
        command.params += [_OPTION] if name in _APPLY_NO_RULES else [_OPTION, _DEADLINE]
    return command
