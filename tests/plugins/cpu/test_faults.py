"""What would fault or hang on a GPU is an error that names the kernel, the block and the thread."""

import pytest


@pytest.fixture(scope="module")
def program(build_program):
    return build_program("faults.mlir")


@pytest.mark.parametrize(
    ("way", "thread", "problem"),
    [
        (0, 0, "out of bounds, at offset 4000000 of an allocation of 256 bytes"),
        (1, 32, "wrote 4 bytes out of bounds, at offset 128 of a buffer of 128 bytes"),
        (2, 8, "wrote 4 bytes out of bounds, at offset 48 of a buffer of 48 bytes in private"),
        (3, 1, "misaligned"),
        (4, 0, "thread [33,0,0] returned without reaching it"),
        (5, 33, "wait at a different one"),
        (6, 0, "executed a trap"),
        (9, 0, "that memory is constant"),
        (11, 0, "odd:1: odd: Assertion `odd` failed."),
    ],
)
def test_a_fault_is_reported_and_not_fatal(program, way, thread, problem):
    done = program.execute(status=1, env={"WAY": str(way)})
    assert f"kernel wrong, block [0,0,0], thread [{thread},0,0]: " in done.stderr
    assert problem in done.stderr


@pytest.mark.parametrize(("way", "thread", "size"), [(0, 0, 64), (1, 32, 32), (2, 4, 4)])
def test_checks_hold_an_index_to_its_dimension(build_program, way, thread, size):
    program = build_program("faults.mlir", "--set=stage.lower.check-indices=true")
    done = program.execute(status=1, env={"WAY": str(way), "GPUBUILD_CPU_CHECKS": "bounds"})
    assert f"thread [{thread},0,0]: index " in done.stderr
    assert f"is out of bounds: dimension 0 has size {size}" in done.stderr


@pytest.mark.parametrize(("way", "problem"), [(7, "is too large"), (8, "is too deep")])
def test_a_stack_is_no_larger_than_a_gpus(program, way, problem):
    done = program.execute(status=1, env={"WAY": str(way)})
    assert f"{problem}: a thread has 8192 bytes of stack" in done.stderr


def test_a_failed_assertion_is_reported_and_not_the_barrier_after_it(program):
    done = program.execute(status=1, env={"WAY": "10"})
    assert "only the first threads may pass" in done.stderr
    assert "barrier" not in done.stderr


def test_the_same_kernel_passes_when_it_does_nothing_wrong(program):
    assert program.execute(env={"WAY": "99"}).stderr == ""
