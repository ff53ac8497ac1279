"""Tests of plugins on small real projects. pytest loads this with `-p gpubuild.testing`."""

from __future__ import annotations

import os
from collections.abc import Iterator
from pathlib import Path

import pytest

from gpubuild.testing.projects import Completed, Project

__all__ = ["Completed", "Project", "project"]


@pytest.fixture
def project(tmp_path: Path) -> Project:
    """The fixture: an empty `Project`. All tests share one cache, which is not the user's."""
    return Project(tmp_path / "project")


@pytest.fixture(scope="session", autouse=True)
def _gpubuild_environment(
    pytestconfig: pytest.Config, tmp_path_factory: pytest.TempPathFactory
) -> Iterator[None]:
    """The cache outlives the run if pytest's own does, so that the runtime is compiled once."""
    kept = getattr(pytestconfig, "cache", None)
    cache = kept.mkdir("gpubuild") if kept else tmp_path_factory.mktemp("gpubuild")
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith("GPUBUILD_")]:
            patch.delenv(name)
        patch.delenv("MAKEFLAGS", raising=False)  # the jobserver of a `make -j` is not theirs
        patch.setenv("GPUBUILD_CACHE_DIR", str(cache))
        yield
