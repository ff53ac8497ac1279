"""The runtime's core, driven by C scenarios on a strict driver."""

import json
import re
from pathlib import Path

import pytest

from support.cbuild import RUNTIME, build, run

SOURCES = sorted((Path(__file__).parent / "c").glob("*.c"))
FLAGS = ("-I", RUNTIME / "c", "-Wno-unused-parameter")
SCENARIOS = [
    name
    for source in SOURCES
    for name in re.findall(r"^(?:CALL_)?SCENARIO\((\w+)\)", source.read_text(), re.MULTILINE)
]


@pytest.mark.parametrize("sanitizer", [None, "address", "thread"])
@pytest.mark.parametrize("name", SCENARIOS)
def test_scenario(name, sanitizer):
    done = run(build(SOURCES, sanitizer=sanitizer, flags=FLAGS), name)
    assert (done.returncode, done.stderr) == (0, "")


@pytest.fixture
def execute(tmp_path):
    """Runs a small executable, and gives its process and the events of its trace."""

    def execute(**environment):
        trace = tmp_path / "trace.jsonl"
        program = build(SOURCES, flags=FLAGS)
        done = run(program, "executable", **{"GPUBUILD_TRACE": trace} | environment)
        lines = trace.read_text().splitlines() if trace.exists() else []
        return done, [json.loads(line) for line in lines]

    return execute


def test_the_trace_has_one_line_for_each_of_the_programs_ops(execute):
    done, events = execute()
    assert (done.returncode, done.stdout, done.stderr) == (42, "before\n", "")
    assert {event.pop("device") for event in events} == {"cuda:0"}
    assert events == [
        {"op": "alloc", "bytes": 32},
        {"op": "copy", "bytes": 32, "direction": "to_device"},
        {"op": "launch", "name": 'no"te\n', "grid": [2, 3, 4], "block": [5, 6, 7]},
        {"op": "launch", "name": "check", "grid": [1, 1, 1], "block": [1, 1, 1]},
        {"op": "free", "bytes": 32},
    ]


def test_the_trace_is_appended_to(execute):
    _, first = execute()
    _, both = execute()
    assert both == first + first


def test_an_unwritable_trace_is_an_error(execute, tmp_path):
    done, _ = execute(GPUBUILD_TRACE=tmp_path / "missing" / "trace")
    assert done.returncode == 1
    assert done.stderr.startswith("error: cannot open GPUBUILD_TRACE file")


def test_a_failed_executable_keeps_its_output_and_exits_with_1(execute):
    done, _ = execute(FAIL=1)
    assert (done.returncode, done.stdout) == (1, "before\n")
    assert done.stderr.startswith("error: an assertion failed in kernel check\na.mlir:7: f: block")


@pytest.mark.parametrize(
    ("environment", "device", "notice"),
    [
        ({"GPUBUILD_DEVICE": ""}, "cuda:0", None),
        ({"GPUBUILD_DEVICE": "auto"}, "cuda:0", None),
        ({"GPUBUILD_DEVICE": "cuda"}, "cuda:0", None),
        ({"GPUBUILD_DEVICE": "cuda:1"}, "cuda:1", None),
        ({"GPUBUILD_DEVICE": "cpu"}, "cpu", None),
        ({"STRICT_GPUS": 0}, "cpu", "cuda: no GPU is plugged in"),
        ({"STRICT_GPUS": 1, "STRICT_CHIP": "sm_75"}, "cpu", "cuda:0 (Strict) needs target sm_75"),
    ],
)
def test_the_environment_chooses_the_device(execute, environment, device, notice):
    done, events = execute(**environment)
    assert {event["device"] for event in events} == {device}
    assert done.stderr == (f"demo: running on the cpu device: {notice}\n" if notice else "")


@pytest.mark.parametrize(
    ("environment", "found"),
    [
        ({"GPUBUILD_DEVICE": "cuda", "STRICT_GPUS": 0}, "; cuda: no GPU is plugged in"),
        ({"GPUBUILD_DEVICE": "cuda:2"}, "; cuda has 2 devices"),
        ({"GPUBUILD_DEVICE": "cuda:" + "9" * 30}, "; cuda has 2 devices"),
        ({"GPUBUILD_DEVICE": "vulkan"}, ""),
    ],
)
def test_a_named_device_never_falls_back(execute, environment, found):
    done, events = execute(**environment)
    assert (done.returncode, events) == (3, [])
    name = environment["GPUBUILD_DEVICE"]
    assert done.stderr == f"error: cannot run on {name}: demo has code for sm_80, cpu{found}\n"


@pytest.mark.parametrize("value", ["gpu", "cuda:", "cuda:-1", "cuda:0x", "CUDA", ":0"])
def test_a_bad_device_name_is_an_error(execute, value):
    done, _ = execute(GPUBUILD_DEVICE=value)
    assert done.returncode == 1
    assert f'GPUBUILD_DEVICE is "{value}"; expected auto' in done.stderr


def test_an_artifact_with_no_code_for_the_machine_says_what_it_holds_and_found(execute):
    done, _ = execute(STRICT_GPUS=1, STRICT_CHIP="sm_75", STRICT_CPUS=0)
    assert done.returncode == 3
    assert done.stderr.startswith(
        "error: cannot run on this machine: demo has code for sm_80, cpu; "
        "cuda:0 (Strict) needs target sm_75"
    )
