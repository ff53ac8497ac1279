"""Kernels of one block whose loop stages a vector through shared memory, and a way to run them."""

import json
import re
import sys
from dataclasses import dataclass

import numpy as np

THREADS = 64
TILE = "memref<64xi32, 3>"
VECTOR = "memref<?xi32>"
LENGTHS = (0, 64, 128, 192, 448)

COPY = f"""
  %v = memref.load %a[%i] : {VECTOR}
  memref.store %v, %tile[%tx] : {TILE}"""
ASYNC_COPY = f"""
  %copy = nvgpu.device_async_copy %a[%i], %tile[%tx], 1 : {VECTOR} to {TILE}
  %group = nvgpu.device_async_create_group %copy
  nvgpu.device_async_wait %group"""
READ = f"%x = memref.load %tile[%mirror] : {TILE}"
FOR = "scf.for %k = %c0 to %n step %c64"

_CALLER = """
import json, numpy as np, k
a = np.arange(512, dtype=np.int32) ** 2 % 1009
results = {}
for name, n in json.load(open("calls.json")):
    source, out = a.copy(), np.zeros(512, np.int32)
    if name.endswith("in_place"):
        source = out = a.copy()
    getattr(k, name)(source, out, n)
    results[f"{name} {n}"] = out.tolist()
print(json.dumps(results))
"""
INPUT = np.arange(512, dtype=np.int32) ** 2 % 1009


def function(name, body, shared=f"%tile : {TILE}", threads=THREADS):
    constants = "\n".join(
        f"%c{n} = arith.constant {n} : index" for n in (0, 1, 2, 4, 8, 16, 32, 63, 64)
    )
    return f"""
func.func @{name}(%a: {VECTOR}, %out: {VECTOR}, %n: index) {{
  %one = arith.constant 1 : index
  %threads = arith.constant {threads} : index
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %one, %gy = %one, %gz = %one)
             threads(%tx, %ty, %tz) in (%sx = %threads, %sy = %one, %sz = %one)
             {f"workgroup({shared})" if shared else ""} {{
    {constants}
    %zero = arith.constant 0 : i32
    %three = arith.constant 3 : i32
    %mirror = arith.subi %c63, %tx : index
    {body}
    gpu.terminator
  }}
  return
}}"""


def loop(fill=COPY, read=READ, head=FOR, first="", last="gpu.barrier"):
    """Each thread folds the element that its mirror image copied, so the loop's order shows."""
    return f"""
    %total = {head} iter_args(%sum = %zero) -> i32 {{ // LOOP
      {first}
      %i = arith.addi %k, %tx : index
      {fill}
      gpu.barrier
      {read}
      %scaled = arith.muli %sum, %three : i32
      %next = arith.addi %scaled, %x : i32
      {last}
      {head[: head.index(".")]}.yield %next : i32
    }}
    memref.store %total, %out[%tx] : {VECTOR}"""


def folded(n, values=INPUT):
    """What `loop` leaves in `out`, with zeros past `n`."""
    out, values = np.zeros(512, np.int32), np.where(np.arange(512) < n, values, 0)
    for k in range(0, n, THREADS):
        out[:THREADS] = out[:THREADS] * 3 + values[k : k + THREADS][::-1]
    return out


def settings(**options):
    return [
        f"--set=stage.schedule.{k.replace('_', '-')}={json.dumps(v)}" for k, v in options.items()
    ]


@dataclass
class Run:
    results: dict
    counts: dict
    """The last launch's, by function."""
    warnings: dict
    """By function: the message, and the line that it is at."""


def run(project, functions, calls, **options):
    """Build the functions for the cpu device, which then looks for races, and make the calls."""
    source = "\n".join(functions)
    flags = ["--python=k.py", "--set=stage.lower.count-accesses=true", *settings(**options)]
    built = project.compile(source, *flags, output="libk.so")
    project.write("calls.json", json.dumps(calls))
    (trace := project / "trace.jsonl").unlink(missing_ok=True)
    env = {"GPUBUILD_DEVICE": "cpu", "GPUBUILD_TRACE": str(trace)}
    results = json.loads(project.call(sys.executable, "-c", _CALLER, env=env).stdout)
    events = map(json.loads, trace.read_text().splitlines())
    counts = {e["name"].removesuffix("_kernel"): e for e in events if e["op"] == "counts"}
    return Run(results, counts, warnings(project, built))


def warnings(project, built):
    lines, found = (project / "main.mlir").read_text().splitlines(), {}
    for number, message in re.findall(r"main.mlir:(\d+):\d+: warning: (.*)", built.stderr):
        name = re.findall(r"func.func @(\w+)", "\n".join(lines[: int(number)]))[-1]
        found.setdefault(name, (message, lines[int(number) - 1]))
    return found


def kernels_in_ptx(project, functions, target="sm_80", **options):
    project.compile("\n".join(functions), *settings(**options), output="k.ptx", targets=[target])
    parts = (project / "k.ptx").read_text().split(".entry ")[1:]
    return {part[: part.index("(")].removesuffix("_kernel"): part for part in parts}
