import click
from click.shell_completion import get_completion_class

from vance_inspect.cli import options


@click.command(epilog=options.example("completion bash >> ~/.bashrc"))
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
@click.pass_context
def command(ctx: click.Context, shell: str) -> None:
    """Print the script that sets up tab completion."""
    completion = get_completion_class(shell)
    assert completion is not None
    root = ctx.find_root().command
    print(completion(root, {}, "vance-inspect", "_VANCE_INSPECT_COMPLETE").source())
