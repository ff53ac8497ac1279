"""A small library, what a clean build makes of it, and ways to watch a build's processes."""

import os
import shutil
import subprocess
from pathlib import Path

from support.programs import library, setter
from support.projects import GPUBUILD, Project


def write_library(project, value=1, extra=""):
    """Each `value` gives another binary, header and module."""
    library(project, extra)
    project.write("src/a.mlir", setter("a", value) + setter(f"b{value}", value))
    project.write("src/z.mlir", setter("z", value))


def outputs(project):
    return {file.name: file.read_bytes() for file in (project / "build/release").iterdir()}


def cache_of(project):
    return Path(project.env["GPUBUILD_CACHE_DIR"])


def files_in(folder):
    return sorted(path for path in folder.rglob("*") if path.is_file())


class Reference:
    """`outputs` by the library's value. The second is all that the cache `started` holds."""

    def __init__(self, folder):
        self.outputs, self.started, self.finished = {}, folder / "started", folder / "finished"
        project = Project(folder / "project")
        project.env["GPUBUILD_CACHE_DIR"] = str(self.finished)
        for value in (2, 1):
            write_library(project, value)
            project.gpubuild("build")
            self.outputs[value] = outputs(project)
            if value == 2:
                shutil.copytree(self.finished, self.started)

    def project(self, folder, cache):
        """The library, with a copy of `cache` and a temporary folder of its own."""
        project = Project(folder / "project")
        shutil.copytree(cache, folder / "cache")
        (folder / "tmp").mkdir()
        project.env |= {"GPUBUILD_CACHE_DIR": str(folder / "cache"), "TMPDIR": str(folder / "tmp")}
        write_library(project)
        return project

    def check(self, project, *flags):
        """That a build now gives what a clean one does, and leaves nothing else behind."""
        done = project.gpubuild("build", *flags)
        assert outputs(project) == self.outputs[1]
        assert not os.listdir(project.env["TMPDIR"])
        return done


def start(project, *arguments):
    """In a session of its own, by which its descendants can be found after its death."""
    return subprocess.Popen(
        [GPUBUILD, *arguments],
        cwd=project.root,
        env=os.environ | project.env,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
    )


def survivors(driver):
    found = []
    for file in Path("/proc").glob("[0-9]*/stat"):
        try:
            name, _, rest = file.read_text().rpartition(") ")
        except OSError:
            continue
        state, _, _, session, *_ = rest.split() or "Z000"
        found += [name] if int(session) == driver.pid and state not in "ZX" else []
    return found
