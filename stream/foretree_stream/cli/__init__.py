"""The `foretree` command. Each subcommand is the function of its name in `commands/`."""

import pkgutil
from importlib import import_module
from typing import Any

import click

from foretree.errors import ForetreeError
from foretree_stream.cli import commands
from foretree_stream.cli.sources import add_sources
from foretree_stream.terminal import printable


class Commands(click.Group):
    """Imports only the subcommand that runs, and shows expected errors without a traceback."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted(module.name for module in pkgutil.iter_modules(commands.__path__))

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.list_commands(ctx):
            return None
        return add_sources(getattr(import_module(f"{commands.__name__}.{cmd_name}"), cmd_name))

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except ForetreeError as error:
            lines = map(printable, str(error).split("\n"))  # They may quote a file or a server.
            raise click.ClickException("\n".join(lines)) from error


@click.group(cls=Commands, context_settings={"show_default": True})
@click.version_option(package_name="foretree")
def main() -> None:
    """Predict a visitor's next page or product from a live clickstream."""
