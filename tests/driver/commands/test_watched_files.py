import time

from gpubuild.commands.watch.files import WatchedFiles


def test_a_burst_of_changes_is_one_change(project, monkeypatch):
    project.write("src/old.mlir", "")
    watched = WatchedFiles(project.root)
    watched.add(["**/*.mlir"])
    burst = [
        lambda: project.write("src/a.mlir", "half"),
        lambda: project.write("src/a.mlir", "half, and the rest"),
        lambda: (project / "src/old.mlir").unlink(),
        lambda: [project.write(name, "") for name in ("src/notes.txt", "build/emit/a.mlir")],
    ]
    monkeypatch.setattr(time, "sleep", lambda seconds: burst.pop(0)())
    assert watched.wait() == ["src/a.mlir", "src/old.mlir"]
    assert not burst
