"""A program that exits right after reading must not be aborted by one of Arrow's threads."""

import subprocess
import sys

import pytest

PROGRAM = """
import os, sys
from foretree.feeds import read_catalogue
from foretree.readers import read

os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
list({call}(sys.argv[1]))
# Arrow's threads exist by now. From here on they run as late as they would on a busy machine.
for thread in set(map(int, os.listdir("/proc/self/task"))) - {{os.getpid()}}:
    os.sched_setscheduler(thread, os.SCHED_IDLE, os.sched_param(0))
list({call}(sys.argv[1]))
"""


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="delays threads by Linux's scheduler")
@pytest.mark.parametrize(
    ("call", "text"), [("read", "a b\n"), ("read_catalogue", "item,price\na,1\n")]
)
def test_a_program_that_reads_and_exits_at_once_ends_cleanly(tmp_path, call, text):
    (path := tmp_path / "data").write_text(text)
    for _ in range(3):
        subprocess.run([sys.executable, "-c", PROGRAM.format(call=call), path], check=True)


LATE_THREAD = """
import sys, threading
from foretree.readers import read

def work():
    threading.main_thread().join()
    print(list(read(sys.argv[1]).sessions()))

list(read(sys.argv[1]))  # Arrow imports pandas on first use, which cannot be done so late.
threading.Thread(target=work).start()
"""


@pytest.mark.slow
def test_a_thread_can_read_after_the_main_thread_has_ended(tmp_path):
    (path := tmp_path / "clicks.csv").write_text("visitor,item\nann,a\nann,b\n")
    printed = subprocess.check_output([sys.executable, "-c", LATE_THREAD, path], text=True)
    assert printed == "[['a', 'b']]\n"
