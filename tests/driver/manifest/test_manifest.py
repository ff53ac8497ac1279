import re

import pytest

from gpubuild.api import UsageError
from gpubuild.manifest.document import find_document
from gpubuild.manifest.project import Choices, Project
from support.programs import library, prints, setter

GOOD = '[library.k]\nsources = ["src/*.mlir"]\n'


@pytest.mark.parametrize(
    ("manifest", "line", "said"),
    [
        ('[project]\nname = "k"\ntargest = []\n', 3, "did you mean `targets`"),
        ('[libary.k]\nsources = ["src/*.mlir"]\n', 1, "did you mean `library`"),
        ('[project]\ntargets = [\n "sm_80",\n "sm_91",\n]\n' + GOOD, 4, "did you mean `sm_90`"),
        ('[project]\ntargets = "sm_80"\n', 2, "must be a list"),
        ("[project]\ntargets = []\n" + GOOD, 2, "is empty"),
        ('[library.k]\n\nsources = ["scr/*.mlir"]\n', 3, "matches no file"),
        ("\n[library.k]\n", 2, "needs `sources`"),
        ('[library]\nsources = ["src/*.mlir"]\n', 1, "[library.NAME]"),
        ('[library."../k"]\nsources = ["src/*.mlir"]\n', 1, "cannot name"),
        ('[executable.emit]\nsources = ["src/*.mlir"]\n', 1, "--emit writes"),
        (GOOD + 'kind = "dynamic"\n', 3, '"shared", "static"'),
        (GOOD + "[stage.lowr]\n", 3, "did you mean `lower`"),
        (GOOD + "[stage.lower]\nopt_level = 1\n", 4, "did you mean `opt-level`"),
        (GOOD + "[stage.lower]\nopt-level = true\n", 4, "one of 0, 1, 2, 3"),
        (GOOD + "[profile.debug.stage.serialize]\nmax-registers = 3\n", 4, "from 24 to 255"),
        ('[project]\nplugins = ["gpubuild-absent"]\n' + GOOD, 2, "is not installed"),
        ("[project\n", 1, "not valid TOML"),
    ],
)
def test_a_wrong_manifest_is_refused_at_its_line(project, manifest, line, said):
    project.write("src/a.mlir", setter("a"))
    (project / "gpubuild.toml").write_text(manifest)
    stderr = project.gpubuild("build", status=2).stderr
    assert re.match(rf"gpubuild\.toml:{line}:\d+: error: ", stderr)
    assert said in stderr


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["biuld"], "did you mean `build`"),
        (["build", "--frobnicate"], "--frobnicate"),
        (["build", "kk"], "did you mean `k`"),
        (["build", "--profile", "debgu"], "did you mean `debug`"),
        (["build", "--target", "sm80"], "did you mean `sm_80`"),
        (["build", "--set", "project.nmae=x"], "--set project.nmae: unknown key"),
        (["build", "--set", "nonsense"], "KEY=VALUE"),
        (["build", "-j", "0"], "from 1 up"),
        (["build", "-C", "nowhere"], "No such file"),
        (["run"], "no executable"),
        (["run", "src/a.mlir", "--device=gpu"], "choose from auto, "),
        (["test"], "there are no tests"),
        (["compile", "absent.mlir", "-o", "x"], "does not exist"),
        (["compile", "src/a.mlir", "-o", "x.exe"], "suffix"),
        (["compile", "src/a.mlir", "-o", "src/a.mlir"], "also an input"),
    ],
)
def test_a_wrong_call_has_status_two(project, arguments, said):
    project.write("src/a.mlir", setter("a"))
    library(project)
    assert said in project.gpubuild(*arguments, status=2).stderr


def test_pyproject_holds_the_same_tables_and_is_found_from_below(project):
    project.write("src/main.mlir", prints(7))
    project.write("pyproject.toml", '[tool.gpubuild.executable.app]\nsources = ["src/*.mlir"]\n')
    assert project.gpubuild("run", "-C", "src", "--device", "cpu").stdout == "7\n"
    assert (project / "build/release/app").exists()


def test_options_are_layered_project_artifact_profile_command_line(project):
    project.write("src/a.mlir", setter("a"))
    project.write(
        "gpubuild.toml",
        """
        stage.lower = { a = "project", b = "project", c = "project", d = "project", e = "project" }
        library.k.sources = ["src/*.mlir"]
        library.k.stage.lower = { b = "artifact", c = "artifact", d = "artifact", e = "artifact" }
        profile.debug.stage.lower = { c = "debug", d = "debug", e = "debug" }
        profile.mine = { inherits = "debug", stage.lower = { d = "mine", e = "mine" } }
        """,
    )
    found = Project(
        find_document(project.root), Choices("mine", assignments=("stage.lower.e=set",))
    )
    options = {}
    for layer in found.artifacts()[0].layers:
        options |= layer.stages.get("lower", {})
    assert options == {"a": "project", "b": "artifact", "c": "debug", "d": "mine", "e": "set"}
    assert found.request([]).debug


SAVED = '# Größe\n[executable.app]\nsources = [\n  "a.mlir",  # größer\n  "größe.mlir",\n]\n'


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "utf-32-le"])
def test_a_manifest_reads_alike_in_each_form_of_unicode(project, encoding):
    project.write("gpubuild.toml", SAVED.replace("\n", "\r\n").encode(encoding))
    table = find_document(project.root).table
    assert table == {"executable": {"app": {"sources": ["a.mlir", "größe.mlir"]}}}


def test_a_code_page_is_allowed_in_comments(project):
    project.write("gpubuild.toml", SAVED.replace("größe.", "b.").encode("cp1252"))
    assert find_document(project.root).table["executable"]["app"]["sources"] == ["a.mlir", "b.mlir"]


@pytest.mark.parametrize(
    ("text", "line"),
    [
        (SAVED.replace("größer", "more"), 5),
        ('[project]\n[library."größe"]\nsources = ["a.mlir"]\n', 2),
        ("[project]\nname\u00a0= 'a'\n", 2),
    ],
    ids=["value", "key", "between"],
)
def test_a_code_page_is_never_guessed(project, text, line):
    project.write("gpubuild.toml", text.encode("cp1252"))
    with pytest.raises(UsageError) as raised:
        find_document(project.root)
    found = raised.value.diagnostic
    assert found.position.line == line and "save it as UTF-8" in found.help
