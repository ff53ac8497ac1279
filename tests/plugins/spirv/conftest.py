import pytest

from support.vulkan import Lavapipe, need_validator


@pytest.fixture
def vulkan(project):
    return Lavapipe(project)


@pytest.fixture
def validator():
    need_validator()
