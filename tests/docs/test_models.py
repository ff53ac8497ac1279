from support.projects import ROOT
from support.tutorials import follow


def test_the_page_and_the_model_template_work_with_the_installed_wheel(installation, tmp_path):
    commands = follow(ROOT / "docs/models.md", tmp_path, env=installation.env)
    assert any(command.startswith("gpubuild test") for command in commands)
