"""Where a setting comes from: a flag, else a FORETREE_* variable, else the TOML file."""

import tomllib
from collections.abc import Iterator
from difflib import get_close_matches
from pathlib import Path
from typing import Any

import click


def add_sources(command: click.Command) -> click.Command:
    """Let the environment and a file set each of the command's options."""
    if "config" not in _options(command):
        command.params.append(
            click.Option(
                ["--config"],
                type=click.Path(exists=True, dir_okay=False, path_type=Path),
                is_eager=True,
                expose_value=False,
                callback=_load,
                help="A TOML file of settings, for what no flag or FORETREE_* variable sets.",
            )
        )
        for key, option in _options(command).items():
            option.envvar = option.envvar or f"FORETREE_{key.upper().replace('-', '_')}"
    return command


def _options(command: click.Command) -> dict[str, click.Option]:
    options = (param for param in command.params if isinstance(param, click.Option))
    return {max(option.opts, key=len).lstrip("-"): option for option in options}


def _load(context: click.Context, _option: click.Parameter, path: Path | None) -> None:
    """Keys at the top hold for every command that has the flag, those in `[serve]` for that one."""
    if path is None:
        return
    try:
        document = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (tomllib.TOMLDecodeError, UnicodeError) as error:
        raise click.BadParameter(f"{path} is not TOML in UTF-8: {error}") from None
    commands = _all_commands(context)
    tables = {name: document.pop(name) for name in commands if isinstance(document.get(name), dict)}
    shared = _checked(document, {key for options in commands.values() for key in options}, path)
    own = {name: _checked(table, set(commands[name]), path) for name, table in tables.items()}
    settings = shared | own.get(context.command.name or "", {})
    context.default_map = {
        option.name: _as_typed(option, settings[key])
        for key, option in _options(context.command).items()
        if key in settings and option.name
    }


def _all_commands(context: click.Context) -> dict[str, dict[str, click.Option]]:
    group: Any = context.find_root().command
    return {
        name: _options(group.get_command(context, name)) for name in group.list_commands(context)
    }


def _checked(table: dict[str, Any], known: set[str], path: Path) -> dict[str, Any]:
    settings = {key.replace("_", "-"): value for key, value in table.items()}
    for key in settings.keys() - known:
        hint = "".join(f": did you mean {near!r}?" for near in get_close_matches(key, known, 1))
        raise click.BadParameter(f"{path} has the unknown setting {key!r}{hint}")
    return settings


def _as_typed(option: click.Option, value: Any) -> str | list[str]:
    """The value as it would be typed after the flag, so that both are checked in one way."""
    if isinstance(value, dict):
        value = list(_assignments(value))
    if option.multiple:
        return list(map(_text, value if isinstance(value, list) else [value]))
    return _text(value)


def _assignments(table: dict[str, Any], path: str = "") -> Iterator[str]:
    """TOML reads `sasl.password = "x"` as a table within a table."""
    for key, value in table.items():
        if isinstance(value, dict):
            yield from _assignments(value, f"{path}{key}.")
        else:
            yield f"{path}{key}={_text(value)}"


def _text(value: Any) -> str:
    if isinstance(value, list):
        return ",".join(map(_text, value))
    return str(value).lower() if isinstance(value, bool) else str(value)
