import io
import json
import os
import pty
import subprocess

from gpubuild.model.diagnostics import Diagnostic, Position
from gpubuild.reporting.diagnostics import render
from gpubuild.reporting.github import GithubReporter
from gpubuild.reporting.text import Painter
from support.programs import library, setter, unique
from support.projects import GPUBUILD


def fresh_library(project):
    library(project)
    project.write("src/[red]a.mlir", "".join(setter(n, unique(project.root)) for n in "abcdefgh"))


def test_a_terminal_shows_progress_and_then_the_artifacts(project):
    fresh_library(project)
    ours, theirs = pty.openpty()
    environment = os.environ | {"TERM": "xterm", "COLUMNS": "120"}
    with subprocess.Popen([GPUBUILD, "build"], cwd=project.root, stderr=theirs, env=environment):
        os.close(theirs)
        screen = b""
        try:
            while chunk := os.read(ours, 65536):
                screen += chunk
        except OSError:  # the end of a terminal's output
            os.close(ours)
    text = screen.decode()
    for shown in ("\x1b[", " jobs, ", " cached, ", "src/[red]a.mlir", "libk.so (8 kernels, sm_80"):
        assert shown in text


def test_a_pipe_gets_plain_lines_and_timings_are_a_trace(project):
    fresh_library(project)
    done = project.gpubuild("build", "--timings")
    assert done.stdout == ""
    assert "\x1b" not in done.stderr
    verbs = [line.split()[0] for line in done.stderr.splitlines() if "runtime" not in line]
    assert verbs == ["Compiling", "Linking", "Built", "Finished", "Timed"]
    trace = json.loads((project / "build/release/timings.json").read_text())
    assert {"outline", "lower", "link"} <= {event.get("cat") for event in trace["traceEvents"]}
    names = {e["tid"]: e["args"]["name"] for e in trace["traceEvents"] if e["ph"] == "M"}
    ends = {}
    for piece in (event for event in trace["traceEvents"] if event["ph"] == "X"):
        assert names[piece["tid"]] == f"worker {piece['tid']}"
        assert piece["ts"] >= ends.get(piece["tid"], 0), "Perfetto drops slices that overlap"
        ends[piece["tid"]] = piece["ts"] + piece["dur"]
    assert project.gpubuild("build", "-q").stderr == ""


def test_a_source_line_cannot_steer_the_terminal(tmp_path):
    (tmp_path / "a.mlir").write_text("\té \x1b[2J oops\n")
    text = render(Diagnostic("error", "no", Position(f"{tmp_path}/a.mlir", 1, 10)), Painter(False))
    _, line, caret = text.split("\n")
    assert "\x1b" not in text
    assert line.index("oops") == caret.index("^")


def test_github_annotations_escape_what_they_must(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    stream = io.StringIO()
    GithubReporter(stream)(Diagnostic("error", "100%\n::stop", Position("a,b.mlir", 2, 3)))
    assert stream.getvalue() == "::error file=a%2Cb.mlir,line=2,col=3::100%25%0A::stop\n"
