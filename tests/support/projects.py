"""Where our tests find the checkout and its programs. `Project` is the public one."""

import sys
import sysconfig
from pathlib import Path

from gpubuild.testing import Project

__all__ = ["CUOBJDUMP", "GPUBUILD", "ROOT", "Project"]

GPUBUILD = Path(sys.executable).with_name("gpubuild")
CUOBJDUMP = Path(sysconfig.get_path("platlib"), "nvidia/cu13/bin/cuobjdump")
ROOT = Path(__file__).parents[2]
