import runpy
import sys

from support.projects import ROOT
from support.tutorials import follow

REFERENCE = runpy.run_path(str(ROOT / "docs/generate_plugin_api.py"))


def test_the_reference_lists_the_public_names_as_the_code_has_them():
    is_current = REFERENCE["PAGE"].read_text(encoding="utf-8") == REFERENCE["page"]()
    assert is_current, "run `make docs`, and check that no public name has gone"


def test_every_public_name_is_documented():
    assert REFERENCE["undocumented"]() == []


def test_the_example_of_the_core_works(project):
    assert len(follow(REFERENCE["PAGE"], project.root, env=project.env)) == 2


def test_the_tutorial_works_from_the_installed_wheel(installation, tmp_path):
    follow(
        ROOT / "docs/plugin-tutorial.md", tmp_path, programs=installation.bin, env=installation.env
    )


def test_the_template_installs_as_a_plugin(installed):
    installed.gpubuild("init", "my-plugin", "--template=plugin")
    pip = [
        sys.executable,
        "-m",
        "pip",
        "install",
        "--no-build-isolation",
        "--no-deps",
        "--no-index",
    ]
    installed.call(*pip, "--target=site", "./my-plugin")
    installed.env["PYTHONPATH"] = str(installed / "site")
    installed.plugins = ["my-plugin"]
    demo = (installed / "my-plugin/demo.mlir").read_text()
    done = installed.run(demo, "--set=stage.transform.inexact-reciprocals=true")
    assert done.stdout == "( 1067450368, 1070945622 )\n"
