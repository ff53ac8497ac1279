"""gpubuild as a user has it: installed from its wheel, with the checkout out of reach."""

import os
import sys
import sysconfig
import venv

from support.projects import ROOT, Project


class Installation:
    """A virtual environment in `folder` with the `wheel` in it. `env` activates it."""

    def __init__(self, folder):
        here = Project(folder)
        here.call(sys.executable, "-m", "build", "--wheel", "--no-isolation", "-o", "dist", ROOT)
        (self.wheel,) = (here / "dist").iterdir()
        venv.create(here / "venv")
        self.bin = here / "venv/bin"
        self.python = self.bin / "python"
        self.env = here.env = {"PYTHONPATH": "", "PATH": f"{self.bin}:{os.environ['PATH']}"}
        pip = [sys.executable, "-m", "pip", "--python", self.python]
        here.call(*pip, "install", "--no-deps", "--no-index", self.wheel)
        # This lends the dependencies but not the checkout: a `.pth` in that folder is not read.
        (self.site,) = folder.glob("venv/lib/*/site-packages")
        (self.site / "dependencies.pth").write_text(sysconfig.get_path("platlib"))

    def project(self, root):
        """An empty folder whose commands, `gpubuild` among them, use this installation."""
        project = Project(root)
        project.env |= self.env
        project.command = self.bin / "gpubuild"
        return project
