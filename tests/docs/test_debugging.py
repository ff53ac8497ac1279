from support.projects import ROOT
from support.tutorials import follow


def test_the_page_shows_the_real_report(tmp_path):
    commands = follow(ROOT / "docs/debugging.md", tmp_path)
    assert any(command.startswith("gpubuild test") for command in commands)
