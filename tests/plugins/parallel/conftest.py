import pytest

from support.arrays import Results, program
from support.projects import Project


@pytest.fixture(scope="module")
def results(request, tmp_path_factory):
    """One run of the module's CASES, which may call the functions in its FUNCTIONS."""
    cases, project = request.module.CASES, Project(tmp_path_factory.mktemp("cases"))
    source = program(cases, getattr(request.module, "FUNCTIONS", ""))
    settings = ('outline.host-work="error"', "lower.count-accesses=true", "memref.alignment=32")
    return Results(cases, project.run(source, *(f"--set=stage.{s}" for s in settings)))
