import os
from pathlib import Path

import pytest

from support.projects import Project
from support.wheels import Installation


@pytest.fixture(scope="session", autouse=True)
def environment(request):
    """One cache for all tests and all runs, so that the runtime is compiled once."""
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith("GPUBUILD_")]:
            patch.delenv(name)
        patch.setenv("GPUBUILD_CACHE_DIR", str(request.config.cache.mkdir("gpubuild")))
        yield


@pytest.fixture
def project(tmp_path: Path) -> Project:
    """An empty folder in which to write files and run the real `gpubuild`."""
    return Project(tmp_path / "project")


@pytest.fixture(scope="session")
def installation(tmp_path_factory) -> Installation:
    return Installation(tmp_path_factory.mktemp("installation"))


@pytest.fixture
def installed(installation: Installation, tmp_path: Path) -> Project:
    """Like `project`, but with the `gpubuild` and `python` of an installed wheel."""
    return installation.project(tmp_path / "project")
