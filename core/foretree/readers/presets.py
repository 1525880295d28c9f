"""What is known of each vendor's data. The facts are in `presets.toml`."""

from importlib.resources import files

import msgspec


class Preset(msgspec.Struct, forbid_unknown_fields=True):
    marks: list[str] = []
    roles: dict[str, str] = {}
    page_view: str = ""
    products: str = ""
    escapes_twice: bool = False
    pattern: str = ""
    width: int = 0
    """Of its TSV, which has no header, and whose columns have these `positions`."""
    positions: dict[str, int] = {}

    def column_names(self) -> list[str]:
        named = {position: name for name, position in self.positions.items()}
        return [named.get(position, str(position + 1)) for position in range(self.width)]


PRESETS = msgspec.toml.decode(
    files(__package__).joinpath("presets.toml").read_bytes(), type=dict[str, Preset]
)
