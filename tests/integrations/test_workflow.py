"""The steps of the workflow that a new project gets, run as GitHub's runner would run them."""

import re
import textwrap
from xml.etree import ElementTree


def test_it_builds_and_tests_but_installs_nothing_by_name(installed):
    installed.gpubuild("init")
    workflow = (installed / ".github/workflows/gpubuild.yml").read_text()
    install = textwrap.dedent(re.search(r"run: \|\n((?: {10}.*\n)+)", workflow)[1])
    for source in ("", "gpubuild"):
        settings = {"GPUBUILD_SOURCE": source, "PIP_NO_INDEX": "1"}
        said = installed.call("bash", "-ec", install, status=1, env=settings).stdout
        assert said.startswith("::error::Set the repository variable GPUBUILD_SOURCE")
    for command in re.findall(r"run: (gpubuild .*)", workflow):
        installed.call("bash", "-ec", command, env={"GPUBUILD_DEVICE": "cpu"})
    (case,) = ElementTree.parse(installed / "build/junit.xml").iter("testcase")
    assert case.find("failure") is None
