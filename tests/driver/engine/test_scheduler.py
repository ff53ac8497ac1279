"""What a build says and makes does not depend on the order in which its jobs finish."""

import json
import sys

from support.programs import setter

SHUFFLED = """
import random, sys
from gpubuild.commands.main import main
from gpubuild.engine.scheduler import Scheduler

shuffle, dispatch = random.Random(sys.argv.pop(1)).shuffle, Scheduler._dispatch

def shuffled(scheduler):
    if not scheduler._ready:
        shuffle(scheduler._queue)
        dispatch(scheduler)

Scheduler._dispatch = shuffled
main()
"""
PLUGIN = """
from gpubuild.api import hookimpl
# {seed}

def complain(unit):
    unit.warn(f"for {{unit.targets[0].name}}")

@hookimpl
def gpubuild_transform(steps):
    steps.add("complain", lambda source: source.warn(f"of {{source.path}}"))

@hookimpl
def gpubuild_schedule(steps):
    steps.add("complain", complain)
"""


def test_diagnostics_come_in_the_order_of_the_graph(project, tmp_path):
    project.write("gpubuild.toml", """
        project = {targets = ["sm_80", "sm_75"], plugins = ["plugin.py"]}
        library.k.sources = ["*.mlir"]""")  # fmt: skip
    for name in "abc":
        project.write(f"{name}.mlir", setter(name))
    orders = set()
    for seed in range(3):
        project.write("plugin.py", PLUGIN.format(seed=f"{seed} {tmp_path}"))
        flags = ["check", "-j1", "--message-format=json"]
        done = project.call(sys.executable, "-c", SHUFFLED, seed, *flags)
        events = list(map(json.loads, done.stdout.splitlines()))
        orders.add(tuple(e["job"] for e in events if e["event"] == "job-started")[:6])
        said = [(e["path"], e["message"]) for e in events if e["event"] == "diagnostic"]
        assert said == [
            *((f"{name}.mlir", f"of {name}.mlir") for name in "abc"),
            *((f"{name}.mlir", "for sm_75") for name in "abc"),
        ]
    assert len(orders) == 3
