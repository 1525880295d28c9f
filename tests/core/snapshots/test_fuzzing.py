from random import Random

import msgpack
import pytest

from foretree import ForetreeError, Model
from foretree.records import Record
from foretree.snapshots.format import HEADER, part_name
from foretree.store.shard import Position, Shard
from tests.core.snapshots.test_directory import files, resealed
from tests.support.mutations import ROUNDS, with_another_value, with_other_bytes


def with_another_field(dice, payload):
    return msgpack.packb(with_another_value(dice, msgpack.unpackb(payload)))


@pytest.mark.parametrize("harm", [with_other_bytes, with_another_field])
@pytest.mark.slow
def test_fuzzed_files_with_right_checksums_load_and_work_or_are_refused(harm, tmp_path):
    model, dice, outcomes = Model(shards=0, max_age=1e6), Random(0), set()
    model.store.attach("p0", Shard(Position(0)))
    records = [Record([n % 5, n % 3], visitor=n % 4, time=1e9 + n, id=n) for n in range(12)]
    model.trainer.learn("p0", [*records, Record(forget=2)], Position(13))
    model.save(tmp_path)
    (manifest,) = files(tmp_path, "*.manifest")
    sound = {file: file.read_bytes()[HEADER.size :] for file in files(tmp_path)}
    for _ in range(ROUNDS):
        victim = dice.choice([manifest, dice.choice(list(sound))])
        content = resealed(harm(dice, sound[victim]))
        if victim != manifest:
            name = part_name(content)
            victim.with_name(name).write_bytes(content)
            content = resealed(sound[manifest].replace(victim.name.encode(), name.encode()))
        manifest.write_bytes(content)
        try:
            loaded = Model.load(tmp_path)
        except ForetreeError:
            outcomes.add("refused")
        else:
            loaded.trainer.learn("p0", [Record([1, 2], visitor=1, time=1e9 + 20)], Position(14))
            assert all(0 <= each.score <= 1 for each in loaded.predict([1, 2]))
            assert sum(map(len, loaded.sessions())) == loaded.stats()["p0"].events
            outcomes.add("loaded")
    assert outcomes == {"refused", "loaded"}
