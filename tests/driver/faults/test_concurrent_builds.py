import shutil
import threading

from gpubuild.engine.outputs import Output, write_together
from support.faults import outputs, start, write_library
from support.projects import Project


def test_eight_builds_share_a_cache_that_is_pruned_meanwhile(clean, unbuilt, tmp_path):
    projects = [Project(tmp_path / str(number)) for number in range(8)]
    for number, project in enumerate(projects):
        project.env = unbuilt.env
        write_library(project, 1 + number % 2)
    drivers = [start(project, "build", "-j1") for project in projects]
    assert "Compiling" in drivers[0].stderr.readline() or drivers[0].wait() == 0
    unbuilt.gpubuild("cache", "prune", "--limit=0")
    for number, (project, driver) in enumerate(zip(projects, drivers, strict=True)):
        stderr = driver.communicate()[1]
        assert driver.returncode == 0 and "warning" not in stderr, stderr
        assert outputs(project) == clean.outputs[1 + number % 2]
    unbuilt.gpubuild("cache", "verify")


def test_two_builds_in_one_project_leave_the_files_of_one(clean, cached, tmp_path):
    write_library(other := Project(tmp_path / "other"), 2)
    shutil.copytree(other / "src", cached / "two")
    drivers = [
        start(cached, "build", f'--set=library.k.sources=["{folder}/*.mlir"]')
        for folder in ("src", "two")
    ]
    for driver in drivers:
        stderr = driver.communicate()[1]
        assert driver.returncode == 0, stderr
    assert len({b"b2" in data for name, data in outputs(cached).items() if name != "libk.so"}) == 1
    assert (b"k_b2" in outputs(cached)["libk.so"]) == (b"k_b2" in outputs(cached)["k.h"])
    clean.check(cached)


def test_outputs_that_are_written_at_the_same_moment_match(tmp_path):
    paths = [tmp_path / name for name in ("k.h", "k.py", "libk.so")]
    for round in range(100):
        files = [[Output(path, b"%d %d" % (round, n)) for path in paths] for n in range(4)]
        threads = [threading.Thread(target=write_together, args=[each]) for each in files]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
        assert sorted(tmp_path.iterdir()) == paths
        assert len({path.read_bytes() for path in paths}) == 1
