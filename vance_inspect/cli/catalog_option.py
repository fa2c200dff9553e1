"""`--catalog`, which every command takes."""

import os

import click

_READ_NO_FRAMES = ("addon", "completion", "learn")
"""They leave the environment's catalog alone: it may be the very file that `learn` is to write."""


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


def with_catalog(command: click.Command) -> click.Command:
    if _OPTION not in command.params:
        command.params.append(_OPTION)
    return command
