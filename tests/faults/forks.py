"""`foretree serve` in a process that is forked with its imports done and its kernels loaded.

Loading those is most of what a start costs, and the suite starts hundreds. All else is the real
command, from its arguments on.
"""

import multiprocessing
import os
from contextlib import suppress

from foretree_stream.cli import main
from tests.support import Server
from tests.support.processes import FORETREE

forking = multiprocessing.get_context("forkserver")
forking.set_forkserver_preload(["tests.faults.nursery", __name__])


class ForkedServer(Server):
    def start(self):
        self.log.write_bytes(b"")
        self.popen = Fork(self.command[len(FORETREE) :], self.log, self.env)


class Fork:
    """As much of `Popen` as `Process` uses."""

    def __init__(self, arguments, log, env):
        self._child = forking.Process(target=_run, args=(arguments, log, env))
        self._child.start()
        self.pid = self._child.pid

    def poll(self):
        return self._child.exitcode

    def wait(self, timeout):
        self._child.join(timeout)
        return self.poll()

    def send_signal(self, number):
        if self.poll() is None:
            with suppress(ProcessLookupError):
                os.kill(self.pid, number)


def _run(arguments, log, env):
    os.environ.clear()
    os.environ.update(env)
    with log.open("ab") as file:
        for standard in 1, 2:
            os.dup2(file.fileno(), standard)
    main(arguments)
