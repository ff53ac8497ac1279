"""Small real projects, built and run with the real `gpubuild`."""

import json
import os
import re
import subprocess
import sys
import sysconfig
import textwrap
from pathlib import Path

GPUBUILD = Path(sys.executable).with_name("gpubuild")
CUOBJDUMP = Path(sysconfig.get_path("platlib"), "nvidia/cu13/bin/cuobjdump")
ROOT = Path(__file__).parents[2]


class Project:
    def __init__(self, root):
        self.root = root
        self.env = {}
        self.command = GPUBUILD
        root.mkdir(parents=True, exist_ok=True)

    def __truediv__(self, name):
        return self.root / name

    def write(self, name, content):
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, str):
            content = textwrap.dedent(content).lstrip("\n").encode()
        path.write_bytes(content)
        return path

    def call(self, *command, status=0, env=None):
        """Run a command here, and check its exit status unless that is None."""
        done = subprocess.run(
            [str(part) for part in command],
            cwd=self.root,
            env=os.environ | self.env | (env or {}),
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=300,
        )
        assert status in (None, done.returncode), f"{done.returncode}\n{done.stdout}{done.stderr}"
        return done

    def gpubuild(self, *arguments, status=0, env=None):
        done = self.call(self.command, *arguments, status=status, env=env)
        assert "Traceback" not in done.stderr, done.stderr
        return done

    def compile(self, source, *flags, output="program", targets=("cpu",), status=0):
        """Write `source` to main.mlir and compile it."""
        self.write("main.mlir", source)
        chosen = [f"--target={target}" for target in targets]
        return self.gpubuild("compile", "main.mlir", "-o", output, *chosen, *flags, status=status)

    def execute(self, program="program", status=0, env=None):
        """Run a built program on the cpu device. The result's `trace` is its list of events."""
        trace = self.root / "trace.jsonl"
        trace.unlink(missing_ok=True)
        chosen = {"GPUBUILD_DEVICE": "cpu", "GPUBUILD_TRACE": str(trace)} | (env or {})
        done = self.call(self.root / program, status=status, env=chosen)
        lines = trace.read_text().splitlines() if trace.exists() else []
        done.trace = [json.loads(line) for line in lines]
        return done

    def run(self, source, *flags, status=0, targets=("cpu",)):
        """Compile `source` and run it."""
        self.compile(source, *flags, targets=targets)
        return self.execute(status=status)

    def refusal(self, source, *flags, output="program", targets=("cpu",)):
        """Compile a wrong `source`. Its first error must be on the line marked `// HERE`."""
        done = self.compile(source, *flags, output=output, targets=targets, status=1)
        lines = (self.root / "main.mlir").read_text().splitlines()
        (marked,) = [number for number, line in enumerate(lines, 1) if "// HERE" in line]
        first = re.search(r"^(\S+?):(\d+):\d+: error: (.*)", done.stderr, re.MULTILINE)
        assert first and first.group(1, 2) == ("main.mlir", str(marked)), done.stderr
        return first[3]
