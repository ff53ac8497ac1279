import pytest

from support.arrays import Results, program
from support.projects import Project


@pytest.fixture(scope="module")
def results(request, tmp_path_factory):
    """One run of the module's CASES. A race in shared memory fails it."""
    cases, project = request.module.CASES, Project(tmp_path_factory.mktemp("cases"))
    return Results(cases, project.run(program(cases), "--set=stage.lower.count-accesses=true"))
