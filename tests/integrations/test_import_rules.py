"""The check of imports that CI runs."""

import runpy

import pytest

from support.projects import ROOT

faults = runpy.run_path(str(ROOT / ".ci/import_rules.py"))["faults"]
CYCLES = {
    "modules": {"a.py": "import mine.b", "b.py": "from mine import a"},
    "deferred": {"a.py": "import mine.b", "b.py": "def f():\n  from .a import g"},
    "types": {"a.py": "import mine.b", "b.py": "if TYPE_CHECKING:\n  import mine.a"},
    "folders": {
        "a/x.py": "import mine.b.x",
        "a/y.py": "",
        "b/x.py": "",
        "b/y.py": "import mine.a.y",
    },
    "init": {"__init__.py": "from mine import a", "a.py": "from mine import NAME"},
}


def check(project, files):
    for name, text in ({"__init__.py": ""} | files).items():
        project.write(f"plugins/mine/{name}", text)
    return faults(project.root)


@pytest.mark.parametrize("kind", CYCLES)
def test_a_cycle_is_found(project, kind):
    (fault,) = check(project, CYCLES[kind])
    assert fault.startswith("mine has an import cycle") and fault.count(" imports ") == 2


def test_imports_that_run_one_way_pass(project):
    files = {"__init__.py": "from mine import a", "a.py": "from mine.b import x", "b/x.py": ""}
    assert check(project, files) == []


def test_a_private_name_is_found(project):
    (fault,) = check(project, {"a.py": "from gpubuild.cache.store import Store"})
    assert fault.endswith("a.py:1: imports gpubuild.cache.store.Store, which is not public")
