"""The errors that foretree raises on purpose. Each message is fit to show to a user."""


class ForetreeError(Exception):
    """Base class of every error that foretree raises on purpose."""


class InputError(ForetreeError, ValueError):
    """An argument, a record or a file cannot be used as it is."""


class SnapshotError(ForetreeError):
    """A state directory cannot be read or written."""


class DamagedSnapshotError(SnapshotError):
    """A snapshot file is missing, or is not what was written."""


class FencedError(SnapshotError):
    """Another process has taken over this shard's snapshots."""
