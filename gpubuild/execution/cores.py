"""How many cores this process really has."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator


def usable_cores(proc: str = "/proc/self") -> int:
    """Those that it may run on, within the quota of its cgroup and of each one above."""
    return min([len(os.sched_getaffinity(0)), *filter(None, map(_quota, _cgroups(proc)))])


def _cgroups(proc: str) -> Iterator[str]:
    """The folders of those cgroups, as far up as they are mounted."""
    ours = {}
    for line in _read(f"{proc}/cgroup").splitlines():
        _, controllers, path = line.split(":", 2)
        if not controllers or "cpu" in controllers.split(","):
            ours["cgroup" if controllers else "cgroup2"] = path
    for line in _read(f"{proc}/mountinfo").split("\n"):
        if " - cgroup" not in line:
            continue
        mount, _, system = line.partition(" - ")
        kind, _, options = system.split(" ", 2)
        if kind not in ours or (kind == "cgroup" and "cpu" not in options.split(",")):
            continue
        top, folder = map(_unescape, mount.split(" ")[3:5])
        yield folder
        below = os.path.relpath(ours[kind], top).split("/")
        for name in below if below[0] not in (".", "..") else ():
            yield (folder := f"{folder}/{name}")


def _quota(folder: str) -> int | None:
    files = ("cpu.max", "cpu.cfs_quota_us", "cpu.cfs_period_us")
    try:
        quota, period = map(int, " ".join(_read(f"{folder}/{file}") for file in files).split())
    except ValueError:  # no such controller, or no quota
        return None
    return -(-quota // period) if quota > 0 else None


def _unescape(path: str) -> str:
    return re.sub(r"\\([0-7]{3})", lambda m: chr(int(m[1], 8)), path) if "\\" in path else path


def _read(path: str) -> str:
    try:
        with open(path, "rb", buffering=0) as file:
            return os.fsdecode(file.read())
    except OSError:
        return ""
