import runpy

from support.projects import ROOT


def test_the_references_are_in_step_with_the_code():
    wanted = runpy.run_path(str(ROOT / "docs/generate.py"))["generate"]()
    stale = [path.name for path, text in wanted.items() if path.read_text("utf-8") != text]
    assert not stale, f"run `make docs` (or `python docs/generate.py`) to update {stale}"
    assert "`max-registers`" in wanted[ROOT / "docs/manifest.md"]
    assert "`--depfile FILE`" in wanted[ROOT / "docs/commands.md"]
