import os

import pytest

from gpubuild.execution.cores import usable_cores

V2 = "30 20 0:26 {top} {folder} rw shared:4 - cgroup2 cgroup2 rw"
V1 = "31 20 0:27 {top} {folder} rw - cgroup cgroup rw,cpu,cpuacct"


def quota(folder, microseconds):
    return {f"{folder}cpu.cfs_quota_us": microseconds, f"{folder}cpu.cfs_period_us": 100000}


@pytest.mark.parametrize(
    ("mount", "top", "cgroup", "files", "cores"),
    [
        (V2, "/", "0::/", {"cpu.max": "250000 100000"}, 3),
        (V2, "/", "0::/", {"cpu.max": "max 100000"}, 64),
        (V2, "/", "0::/", {"cpu.max": "9000000 100000"}, 64),
        (V2, "/", "0::/a/b", {"a/cpu.max": "4000 1000", "a/b/cpu.max": "max 1000"}, 4),
        (V2, "/", "0::/a/b", {"a/cpu.max": "4000 1000", "a/b/cpu.max": "500 1000"}, 1),
        (V2, "/", "0::/a", {"other/cpu.max": "1000 1000"}, 64),
        (V1, "/", "5:cpuset:/x\n4:cpu,cpuacct:/a:b\n0::/", quota("a:b/", 200000), 2),
        (V1, "/docker/1", "4:cpu,cpuacct:/docker/1", quota("", 600000), 6),
        (V1, "/docker/1", "4:cpu,cpuacct:/docker/1/a", quota("", -1) | quota("a/", 500000), 5),
        (V1, "/", "4:cpu,cpuacct:/", quota("", -1), 64),
        ("", "/", "", {}, 64),
    ],
)
def test_the_tightest_quota_holds(project, monkeypatch, mount, top, cgroup, files, cores):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(range(64)))
    project.write("mountinfo", mount.format(top=top, folder=project / r"the\040mount") + "\n")
    project.write("cgroup", cgroup)
    for name, text in files.items():
        project.write(f"the mount/{name}", f"{text}\n")
    assert usable_cores(str(project.root)) == cores


def test_affinity_holds(monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: {7})
    assert usable_cores() == 1
