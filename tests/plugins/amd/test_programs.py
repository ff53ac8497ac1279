"""Whole programs on the stand-in for HIP, with waves of the chip's own width."""

import runpy
from pathlib import Path

import pytest

from support import arrays
from support.fake_hip import build_host_kernels, machine, needs_headers, needs_linker, simulate
from support.programs import prints

pytestmark = [needs_linker, needs_headers]

HERE = Path(__file__).parent


def borrowed(path):
    """The cases of another plugin's tests, which run there with 32 lanes."""
    return runpy.run_path(HERE.parent / path)


@pytest.mark.parametrize(("chip", "profile"), [("gfx90a", "release"), ("gfx1100", "debug")])
def test_arguments_memory_spaces_and_assertions(project, chip, profile):
    flags = [f"--profile={profile}", "--set=stage.outline.check-bounds=false"]
    twins = build_host_kernels(project, (HERE / "program.mlir").read_text(), chip, *flags)
    done = project.execute(status=1, env=twins | machine(chip, lacks=["atomics"]))
    rest = -3 + 500 + 7 + 4000
    rows = [(2 * (n - 1) + 20 + rest, 2 * (n - 2) + 40 + rest) for n in range(2, 600, 71)]
    assert done.stdout.splitlines() == [f"( {a}, {b} )" for a, b in rows]
    assert "not seventy" in done.stderr and "70" in done.stderr.replace("main.mlir", "")
    assert {event["device"] for event in done.trace} == {"rocm:0"}


@pytest.mark.parametrize("name", ["reductions", "shuffles"])
def test_subgroup_ops_span_64_lanes(project, name):
    shape = {"reductions": [(5, 3, 7), True], "shuffles": []}[name]
    sheet = borrowed("lower/subgroups/test_collectives.py")[name](*shape, lanes=64)
    assert not sheet.faults(simulate(project, sheet.source, "gfx90a").stdout)


def test_warp_regions_span_a_wave_or_a_half_of_one(project):
    sheet = borrowed("lower/subgroups/test_warp_regions.py")["sheet_for"]((32, 64))
    assert not sheet.faults(simulate(project, sheet.source, "gfx90a").stdout)


def test_derived_reductions_are_right_for_64_lanes(project):
    module = borrowed("parallel/test_reductions.py")
    cases = module["CASES"]
    source = arrays.program(cases, module.get("FUNCTIONS", ""))
    results = arrays.Results(cases, simulate(project, source, "gfx942"))
    for name in cases:
        results.check(name, count_threads=False)


def test_one_executable_picks_the_code_for_the_gpu_that_it_meets(project):
    twins = build_host_kernels(project, prints(5), "gfx1201")["FAKE_HIP_KERNELS"]
    project.compile(prints(5), targets=["sm_80", "gfx90a", "gfx1201", "cpu"])

    def run(device, *chips, status=0):
        chosen = {"FAKE_HIP_KERNELS": twins, "GPUBUILD_DEVICE": device, "FAKE_HIP_LEAKS": "no"}
        return project.execute(status=status, env=machine(*chips) | chosen)

    for chips, device in ((["gfx90a"], "rocm:0"), (["gfx942", "gfx1201"], "rocm:1"), ([], "cpu")):
        done = run("rocm" if chips else "cpu", *chips)
        assert (done.stdout, done.trace[0]["device"]) == ("5\n", device)
    refusal = run("rocm", "gfx942", status=3).stderr
    assert "gfx90a, gfx1201" in refusal and "needs target gfx942" in refusal


def test_no_failure_of_hip_leads_to_misuse_or_a_wrong_result(project):
    healthy = build_host_kernels(project, prints(5), "gfx90a")
    for call in range(1, 200):
        done = project.execute(status=None, env=healthy | machine("gfx90a", fail=call))
        if "injected" not in done.stderr:
            break
        name = done.stderr.split("injected into ")[1].split()[0]
        if done.returncode:
            assert done.returncode in (1, 3) and f"{name} failed" in done.stderr, done.stderr
        else:
            assert done.stdout == "5\n", name
    assert 15 < call < 199


def test_native_and_doctor_find_the_gpus(project):
    project.env |= machine("gfx942", "gfx1100")
    listing = " ".join(project.gpubuild("doctor").stdout.split())
    assert "rocm:0 gfx942 AMD stand-in rocm:1 gfx1100" in listing
    assert "gfx942 gfx1100" in project.compile(prints(5), targets=["native"]).stderr
