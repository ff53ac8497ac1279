import os
from pathlib import Path

import pytest

from support.projects import Project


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
