"""What a running build and its workers have used so far, from /proc."""

import os
from pathlib import Path


def family(pid: int) -> list[int]:
    """The process and its descendants."""
    children = _read(f"/proc/{pid}/task/{pid}/children").split()
    return [pid, *(member for child in children for member in family(int(child)))]


def peak_kibibytes(pid: int) -> int:
    return int(_read(f"/proc/{pid}/status").partition("VmHWM:")[2].partition("kB")[0] or 0)


def cpu_seconds(pid: int) -> float:
    ticks = _read(f"/proc/{pid}/stat").rpartition(")")[2].split()[11:13]
    return sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK")


def _read(path: str) -> str:
    try:
        return Path(path).read_text()
    except OSError:  # the process has ended
        return ""
