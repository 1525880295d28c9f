"""Earlier generations are kept against damage, but not if they hold somebody who was erased."""

from typing import Any

import numpy as np
from msgspec import Struct

from foretree.errors import DamagedSnapshotError
from foretree.snapshots.folder import Folder
from foretree.snapshots.format import Manifest, Window
from foretree.store.erasure import ACCOUNT


class Owners(Struct):
    """What a segment of any format says about whose its sessions are."""

    visitors: bytes = b""
    accounts: bytes = b""


def holds_erased(folder: Folder, older: Any, newest: Any) -> bool:
    """Whether `older` has a session of somebody erased since, or that cannot be ruled out.

    The files are searched, because such a session may have been evicted before the erasure.
    """
    if not isinstance(older, Manifest) or older.erasures == newest.erasures:
        return False
    try:
        *_, tombstones = newest.windows
        keys = np.frombuffer(folder.read(tombstones, Window).keys, "<u8")
        if not 0 < (count := newest.erasures - older.erasures) <= len(keys):
            return True
        for name in set(older.segments) - set(newest.segments):
            owners = folder.read(name, Owners)
            visitors, accounts = (
                np.frombuffer(c, "<u8") for c in (owners.visitors, owners.accounts)
            )
            if np.isin(np.concatenate([visitors, accounts ^ ACCOUNT]), keys[-count:]).any():
                return True
    except (DamagedSnapshotError, ValueError):
        return True
    return False
