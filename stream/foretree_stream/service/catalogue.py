"""Keeps the model's catalogue up to date with the log."""

import logging
from threading import Event

from foretree.catalogue.catalogue import Catalogue
from foretree.errors import InputError
from foretree_stream.log import Reader, Run, Writer
from foretree_stream.protocol.catalogue import decode

POLL_SECONDS = 0.1

log = logging.getLogger(__name__)


class CatalogueFollower:
    """Reads the topic from its start. Nothing may be answered until `loaded` is set."""

    def __init__(self, reader: Reader, catalogue: Catalogue) -> None:
        self._reader, self._catalogue = reader, catalogue
        self._partitions = range(len(reader.layout().shards))
        self.loaded = Event()

    def run(self, stopping: Event) -> None:
        unread = set(self._partitions)
        for partition in unread:
            self._reader.follow(partition)
        while not stopping.is_set():
            for run in self._reader.read(POLL_SECONDS if self.loaded.is_set() else 0.01):
                if problem := self._catalogue.overrun():
                    # Nothing is lost: the log keeps the rest for the next start.
                    log.error("catalogue halted", extra={"reason": problem})
                    self.loaded.set()
                    stopping.wait()
                    return
                self._apply(run)
                if run.is_at_end:
                    unread.discard(run.partition)
            if not unread:
                self.loaded.set()

    def _apply(self, run: Run) -> None:
        updates, offsets = [], []
        for offset, key, value in zip(run.offsets, run.keys, run.values):
            try:
                updates.append(decode(key, value))
                offsets.append(offset)
            except InputError as error:
                self._report(run.partition, offset, str(error))
        for problem in self._catalogue.replay(updates).problems:
            self._report(run.partition, offsets[problem.row], problem.reason)

    def _report(self, partition: int, offset: int, reason: str) -> None:
        place = {"topic": self._reader.topic, "partition": partition, "offset": offset}
        log.warning("catalogue entry skipped", extra=place | {"reason": reason})


def copy_catalogue(source: Reader, target: Writer) -> None:
    """Send all the updates of a topic that has one partition, and only sound messages."""
    source.follow(0)
    while True:
        (run,) = source.read(0)
        target.set_items(map(decode, run.keys, run.values)).result()
        if run.is_at_end:
            return
