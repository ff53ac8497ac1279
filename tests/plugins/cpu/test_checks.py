"""Each kernel of c/checks.cu under every check, with the driver itself under a sanitizer."""

import re

import pytest

from support import cbuild, cpu_rig

SOURCE = cpu_rig.FOLDER / "checks.cu"
TEXT = SOURCE.read_text()
KERNEL = re.compile(
    r'(?m)^(?:RIGHT|BUG)\((\w+), (\d+), (\d+), (\d+)(?:, "(.*)")?\) \{(.*\}$|\n(?s:.*?)\n\})'
)
BUGS = {found[1]: found for found in KERNEL.finditer(TEXT) if found[5]}
RIGHT = {found[1]: found for found in KERNEL.finditer(TEXT) if not found[5]}


@pytest.fixture(scope="module")
def report_on(tmp_path_factory):
    blob = cpu_rig.translate_cuda(SOURCE, tmp_path_factory.mktemp("checks"))

    def report_on(kernel, sanitizer):
        program, launch = cpu_rig.build(sanitizer), kernel.group(1, 2, 3, 4)
        done = cbuild.run(program, blob, "watch", *launch, GPUBUILD_CPU_CHECKS="all")
        assert (done.returncode, done.stderr) == (0, "")
        return done.stdout

    return report_on


@pytest.mark.parametrize("name", BUGS)
def test_a_bug_is_reported_with_its_lines(report_on, name):
    kernel = BUGS[name]
    report = report_on(kernel, "address")
    marks = re.compile("// HERE").finditer(TEXT, *kernel.span())
    lines = {str(TEXT.count("\n", 0, mark.start()) + 1) for mark in marks}
    assert kernel[5] in report
    assert re.search(rf"kernel {name}, block \[\d+,0,0\], thread \[\d+,0,0\]: ", report)
    assert lines and lines <= set(re.findall(r"checks\.cu:(\d+)", report)), report


@pytest.mark.parametrize("name", RIGHT)
@pytest.mark.parametrize("sanitizer", ["address", "thread"])
def test_right_code_raises_no_alarm(report_on, name, sanitizer):
    assert report_on(RIGHT[name], sanitizer) == ""
