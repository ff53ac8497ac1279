import pytest

from support.faults import Reference


@pytest.fixture(scope="session")
def clean(tmp_path_factory):
    return Reference(tmp_path_factory.mktemp("clean"))


@pytest.fixture
def unbuilt(clean, tmp_path):
    """Its cache has the runtime, but none of the library's own jobs."""
    return clean.project(tmp_path, clean.started)


@pytest.fixture
def cached(clean, tmp_path):
    """Its cache has everything."""
    return clean.project(tmp_path, clean.finished)
