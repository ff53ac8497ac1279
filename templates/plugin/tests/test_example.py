from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
DEMO = (ROOT / "demo.mlir").read_text()


@pytest.fixture(autouse=True)
def use_the_plugin(project):
    project.plugins = [str(ROOT / "example.py")]


def test_the_step_multiplies_by_the_reciprocal(project):
    project.check_step(ROOT / "tests/reciprocals.mlir")


def test_an_exact_reciprocal_changes_no_result(project):
    assert project.run(DEMO, "--emit=transform").stdout == "( 1067450368, 1070945621 )\n"
    emitted = (project / "build/release/emit/main.mlir.transform.mlir").read_text()
    assert emitted.count("arith.divf") == 1


def test_the_option_allows_a_change_in_the_last_bit(project):
    done = project.run(DEMO, "--set=stage.transform.inexact-reciprocals=true")
    assert done.stdout == "( 1067450368, 1070945622 )\n"
