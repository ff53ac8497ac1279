from support.projects import ROOT
from support.tutorials import follow


def test_the_tutorial_works_with_the_installed_wheel(installation, tmp_path):
    env = installation.env | {"GPUBUILD_DEVICE": "cpu"}
    commands = follow(ROOT / "docs/tutorial.md", tmp_path, env=env)
    assert "gpubuild test" in commands
