"""Does the job in a JSON file, whose paths start at its folder. A failure is printed on stderr."""

from __future__ import annotations

import json
import sys
from pathlib import Path

from .failure import Failure, Status


def main(path: Path) -> int:
    job = json.loads(path.read_text(encoding="utf-8"))
    try:
        from .comparison import compare_runs
        from .expectations import check
        from .function import Function
        from .samples import sample
        from .timer import call_once, measure
    except ImportError as error:
        print(f"calling a function needs NumPy: {error}", file=sys.stderr)
        return Status.MISSING
    notices: list[str] = []
    try:
        if job["do"] == "compare_runs":
            path.with_suffix(".answer").write_text(json.dumps(compare_runs(job)))
            return 0
        function = Function(path.parent / job["module"], job["function"], notices.append)
        job["data"] = [(name, path.parent / file) for name, file in job["data"]]
        jobs = {"check": check, "measure": measure, "call": call_once, "sample": sample}
        answer = jobs[job["do"]](function, job)
    except Failure as failure:
        print(failure, *notices, sep="\n", file=sys.stderr)
        return failure.status
    except MemoryError as error:
        print(f"the host is out of memory: {error}", file=sys.stderr)
        return Status.FAILED
    if answer is not None:
        path.with_suffix(".answer").write_text(json.dumps(answer | {"notices": notices}))
    return 0


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1])))
