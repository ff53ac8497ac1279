import subprocess
import sys

GROWTH = """
import resource
from gpubuild.execution.heap import prepare_heap

def size():
    return int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()

resource.setrlimit(resource.RLIMIT_AS, (1 << 30, 1 << 30))
before = size()
prepare_heap()
print(size() - before)
"""


def test_no_addresses_are_set_aside_when_they_are_limited():
    assert int(subprocess.check_output([sys.executable, "-c", GROWTH])) < 8 << 20
