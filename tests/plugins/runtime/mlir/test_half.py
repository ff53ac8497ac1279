"""The f16 and bf16 routines, called by code that LLVM compiled for a CPU with no such types."""

import ctypes
import subprocess

import llvmlite.binding as llvm
import numpy as np
import pytest

from support import cbuild

SOURCE = cbuild.RUNTIME / "c" / "mlir" / "half.c"
LONG_DOUBLE = "x86_fp80" if np.finfo(np.longdouble).nmant == 63 else "fp128"
WIDE = {"float": np.float32, "double": np.float64, LONG_DOUBLE: np.longdouble}


def conversion(name, op, source, target):
    return f"""
    define void @{name}(ptr %from, ptr %to, i64 %count) {{
    entry:
      br label %loop
    loop:
      %i = phi i64 [0, %entry], [%next, %loop]
      %in = getelementptr {source}, ptr %from, i64 %i
      %out = getelementptr {target}, ptr %to, i64 %i
      %value = load {source}, ptr %in
      %result = {op} {source} %value to {target}
      store {target} %result, ptr %out
      %next = add i64 %i, 1
      %more = icmp ult i64 %next, %count
      br i1 %more, label %loop, label %done
    done:
      ret void
    }}"""


@pytest.fixture(scope="module")
def callers(tmp_path_factory):
    text = "".join(
        conversion(f"{wide}_to_{half}", "fptrunc", wide, half)
        + conversion(f"{half}_to_{wide}", "fpext", half, wide)
        for wide in WIDE
        for half in ("half", "bfloat")
    )
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    machine = llvm.Target.from_default_triple().create_target_machine(
        reloc="pic", codemodel="small"
    )
    path = tmp_path_factory.mktemp("half") / "callers.o"
    path.write_bytes(machine.emit_object(llvm.parse_assembly(text)))
    return path


@pytest.fixture(scope="module")
def library(callers):
    return cbuild.build([SOURCE], flags=["-Xlinker", callers], runtime=False, shared=True)


def convert(library, name, values, dtype):
    results = np.empty(len(values), dtype)
    arguments = (values.ctypes.data, results.ctypes.data, len(values))
    ctypes.CDLL(library)[name](*map(ctypes.c_uint64, arguments))
    return results


def values_of(half, bits):
    bits = bits.astype(np.uint16)
    if half == "half":
        return bits.view(np.float16).astype(np.float32)
    return (bits.astype(np.uint32) << 16).view(np.float32)


def test_llvm_calls_only_routines_that_we_define(callers):
    def names(path, kinds):
        lines = subprocess.check_output(["nm", "-P", path], text=True).splitlines()
        return {line.split()[0] for line in lines if line.split()[1] in kinds}

    ours = names(cbuild.build([SOURCE], runtime=False, shared=True), "tW")
    assert {name for name in names(callers, "U") if "hf" in name or "bf" in name} <= ours


@pytest.mark.parametrize("half", ["half", "bfloat"])
@pytest.mark.parametrize("wide", WIDE)
def test_widens_every_value_exactly(library, half, wide):
    bits = np.arange(1 << 16, dtype=np.uint16)
    got = convert(library, f"{half}_to_{wide}", bits, WIDE[wide])
    with np.errstate(invalid="ignore"):
        expected = values_of(half, bits)
        assert np.array_equal(got, expected, equal_nan=True)
    assert np.array_equal(np.signbit(got), np.signbit(expected))


@pytest.mark.parametrize(("half", "infinity"), [("half", 0x7C00), ("bfloat", 0x7F80)])
@pytest.mark.parametrize("wide", WIDE)
def test_rounds_once_to_the_nearest_at_every_boundary(library, half, infinity, wide):
    dtype = WIDE[wide]
    below = np.arange(infinity)
    low = values_of(half, below).astype(np.float64)
    gaps = np.diff(low)
    tie = (low + np.append(gaps, gaps[-1]) / 2).astype(dtype)
    limits = np.finfo(dtype)
    cases = [
        (low.astype(dtype), below),
        (np.nextafter(tie, dtype(0)), below),
        (tie, below + below % 2),
        (np.nextafter(tie, dtype(np.inf)), below + 1),
        (np.array([limits.smallest_subnormal, limits.max, np.inf], dtype), [0, infinity, infinity]),
    ]
    for values, expected in cases:
        for sign, bit in ((1, 0), (-1, 0x8000)):
            got = convert(library, f"{wide}_to_{half}", values * sign, np.uint16)
            assert np.array_equal(got, np.array(expected) | bit)
    [nan] = convert(library, f"{wide}_to_{half}", np.array([np.nan], dtype), np.uint16)
    assert nan & 0x7FFF > infinity
