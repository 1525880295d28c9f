"""`foretree` as users run it: in a process of its own."""

import os
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.support.scrapes import fetch, total
from tests.support.system import free_port, wait_for

FORETREE = (sys.executable, "-m", "foretree_stream")
# A first start compiles the kernels.
TIMEOUT = 400
CRASHES = (-signal.SIGABRT, -signal.SIGBUS, -signal.SIGSEGV)


def environment(extra=None):
    """This process's variables, less any foretree settings of the person who runs the tests."""
    inherited = {name: v for name, v in os.environ.items() if not name.startswith("FORETREE_")}
    return inherited | {"PYTHONFAULTHANDLER": "1"} | (extra or {})


def foretree(*arguments, input=None, env=None, check=True):
    """Run a command to its end. The result has `stdout`, `stderr` and `returncode`."""
    result = subprocess.run(
        [*FORETREE, *map(str, arguments)],
        input=input or "",
        env=environment(env),
        capture_output=True,
        text=True,
        timeout=TIMEOUT,
    )
    assert not (check and result.returncode), result.stderr
    return result


class Process:
    """A command that runs in the background. The end of its `with` block kills it, and fails if
    it has crashed, which a test that waits for another process would not show."""

    def __init__(self, *arguments, program=FORETREE, env=None):
        self.command = [*program, *map(str, arguments)]
        self.env = environment(env)
        self._folder = tempfile.TemporaryDirectory()
        self.log = Path(self._folder.name, "output")
        self.start()

    def start(self):
        """Run the command, again if it has ended. `output` starts afresh."""
        with self.log.open("wb") as log:
            self.popen = subprocess.Popen(
                self.command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, env=self.env
            )

    @property
    def output(self):
        """Standard output and error so far."""
        return self.log.read_text(errors="replace")

    @property
    def running(self):
        return self.popen.poll() is None

    def wait_for(self, condition, what=None, timeout=TIMEOUT, interval=0.05):
        """Like `wait_for`, but fails at once if the process ends, and shows what it printed."""

        def while_running():
            running, result = self.running, condition()
            assert result or running, f"exit status {self.popen.poll()}:\n{self.output}"
            return result

        try:
            return wait_for(while_running, what or condition.__qualname__, timeout, interval)
        except TimeoutError as error:
            raise TimeoutError(f"{error}:\n{self.output}") from None

    def wait_for_output(self, text):
        self.wait_for(lambda: text in self.output, repr(text))

    def wait(self):
        """The exit status."""
        return self.popen.wait(TIMEOUT)

    def stop(self):
        """Ask for a clean shutdown, and return the exit status."""
        self.popen.send_signal(signal.SIGTERM)
        return self.wait()

    def kill(self):
        self.popen.send_signal(signal.SIGKILL)
        self.wait()

    def pause(self):
        self.popen.send_signal(signal.SIGSTOP)

    def resume(self):
        self.popen.send_signal(signal.SIGCONT)

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self.kill()
        with self._folder:
            assert self.popen.poll() not in CRASHES, f"{self.command} crashed:\n{self.output}"


class Server(Process):
    """`foretree serve`, with its admin listener on a free port. With no `brokers`, standalone."""

    def __init__(self, brokers, prefix, state, *flags, **options):
        self.admin = f"127.0.0.1:{free_port()}"
        self.state = state
        log = ["--brokers", brokers, "--prefix", prefix] if brokers else ["--standalone"]
        super().__init__("serve", *log, "--state", state, "--admin", self.admin, *flags, **options)

    def get(self, path, token=None):
        return fetch(self.admin, path, token)

    def wait_until_ready(self):
        self.wait_for(lambda: self.get("/readyz") is not None, "/readyz")
        return self

    def metric(self, name, **labels):
        return total(self.admin, name, **labels)
