import signal
from pathlib import Path

import pytest

from support.projects import Project
from support.wheels import Installation


@pytest.fixture(scope="session", autouse=True)
def signals_reach_children():
    """A shell ignores these in its background jobs, and each program that we start would too."""
    for number in (signal.SIGINT, signal.SIGHUP):
        if signal.getsignal(number) == signal.SIG_IGN:
            signal.signal(number, lambda *_: None)


@pytest.fixture(scope="session")
def installation(tmp_path_factory) -> Installation:
    return Installation(tmp_path_factory.mktemp("installation"))


@pytest.fixture
def installed(installation: Installation, tmp_path: Path) -> Project:
    """Like `project`, but with the `gpubuild` and `python` of an installed wheel."""
    return installation.project(tmp_path / "project")
