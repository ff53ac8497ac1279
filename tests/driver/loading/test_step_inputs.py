import pytest

from gpubuild.loading.manifest_steps.depfiles import prerequisites
from support.programs import library, setter

STEP = '[[stage.transform.steps]]\nname = "own"\n'
# Its reads are hidden, as a static program's are.
UNSEEN = """["sh", "-c", 'cat; env -u LD_PRELOAD cp rule.txt "$0"', "{depfile}"]"""


def runs(project):
    return "outline src/a.mlir" in project.gpubuild("check", "--explain").stderr


def test_a_pattern_follows_files_that_change_come_or_get_another_name(project):
    library(project, STEP + 'passes = []\ninputs = ["rules/**/*.td"]')
    project.write("src/a.mlir", setter("a"))
    assert "`rules/**/*.td` matches no file" in project.gpubuild("check", status=2).stderr
    project.write("rules/a.td", str(project.root))
    assert runs(project)
    project.write("rules/notes.txt", "")
    assert not runs(project)
    project.write("rules/more/b.td", "1")
    assert runs(project)
    project.write("rules/more/b.td", "2")
    assert runs(project)
    (project / "rules/more/b.td").rename(project / "rules/more/c.td")
    assert runs(project)


def test_a_program_can_list_what_it_read_in_a_depfile(project):
    library(project, STEP + f"command = {UNSEEN}")
    project.write("src/a.mlir", setter("a"))
    project.write("rule.txt", "my table")
    assert "not `TARGET: FILE…`" in project.gpubuild("check", status=1).stderr
    project.write("rule.txt", "out: my\\ table")
    project.write("my table", "1")
    assert runs(project)
    assert not runs(project)
    project.write("my table", "2")
    assert runs(project)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("ending", ["\n", "\r\n"])
def test_a_depfile_is_read_as_make_reads_it(encoding, ending):
    text = "# made\na\\:b.o c.o: é.h my\\ file \\\n  $$x \\#y a\\b c:d # no\n\né.h:\n"
    found = prerequisites(text.replace("\n", ending).encode(encoding))
    assert found == ["é.h", "my file", "$x", "#y", "a\\b", "c:d"]
