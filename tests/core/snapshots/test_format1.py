"""What the first format could hold and the present rules would not have let in."""

import time

import msgpack
import numpy as np

from foretree import Model
from foretree.records import fingerprint
from foretree.snapshots.format import part_name
from tests.core.snapshots.test_directory import resealed

NOW, DAY = int(time.time()) - 3_600, 86_400


def write_format_1(state, sessions):
    """One item, visitor and start for each session, all of them still open."""
    folder = state / "shard-0" / "owner-0"
    folder.mkdir(parents=True)

    def part(**arrays):
        body = {name: v if name == "names" else v.tobytes() for name, v in arrays.items()}
        content = resealed(msgpack.packb(body), version=1)
        (folder / part_name(content)).write_bytes(content)
        return part_name(content)

    names, visitors, times = zip(*sessions)
    keys, numbers = np.uint64(list(map(fingerprint, visitors))), np.arange(len(names), dtype="<i4")
    lengths, no_keys = np.ones(len(names), "<u2"), part(keys=keys[:0], values=keys[:0])
    segment = part(
        names=names, codes=numbers, lengths=lengths, visitors=keys, times=np.uint32(times)
    )
    manifest = {
        "profile": {"options": {}, "learned": {}},
        "position": None,
        "sessions": len(names),
        "events": len(names),
        "erasures": 0,
        "clock": [float(max(times)), float(times[0]), float(times[-1])],
        "first_segment": 0,
        "segments": [segment],
        "windows": [part(keys=keys, values=np.float64([numbers, times]).T), no_keys, no_keys],
    }
    (folder / "000000000001.manifest").write_bytes(resealed(msgpack.packb(manifest), version=1))


def test_a_backfill_is_sorted_and_sessions_from_the_future_evict_nothing(tmp_path):
    misdated = [("x", "cy", NOW + 365 * DAY), ("y", "dee", NOW + 365 * DAY)]
    write_format_1(tmp_path, [("live", "ann", NOW), ("old", "bob", NOW - 9 * DAY), *misdated])
    model = Model.load(tmp_path, max_age=90 * DAY)
    model.add(["on"], visitor="ann", time=NOW + 5)
    model.save(tmp_path)
    assert Model.load(tmp_path).sessions() == [["old"], ["live", "on"], ["x"], ["y"]]
