"""Small sources for tests of whole projects, and calls of the libraries that come of them."""

import ast
import json
import sys


def scalar(name, op, constant):
    return f"""func.func @{name}(%v: f32) -> f32 {{
  %c = arith.constant {constant} : f32
  %r = arith.{op} %v, %c : f32
  return %r : f32
}}
"""


def elementwise(name, body, element="f32"):
    """A function that maps each %v of a vector to the %r that `body`, on line 5, defines."""
    vector = f"tensor<?x{element}>"
    return f"""func.func @{name}(%x: {vector}) -> {vector} {{
  %y = linalg.generic {{indexing_maps = [affine_map<(i) -> (i)>, affine_map<(i) -> (i)>],
                       iterator_types = ["parallel"]}} ins(%x : {vector}) outs(%x : {vector}) {{
  ^bb0(%v: {element}, %unused: {element}):
    {body}
    linalg.yield %r : {element}
  }} -> {vector}
  return %y : {vector}
}}
"""


def mapping(name, callee):
    """A function whose kernel calls `callee`, which another source defines."""
    body = f"%r = func.call @{callee}(%v) : (f32) -> f32"
    return f"func.func private @{callee}(f32) -> f32\n" + elementwise(name, body)


def edit(path, old, new):
    text = path.read_text()
    assert old in text
    path.write_text(text.replace(old, new))


def evaluate(project, expression, folder="build/release"):
    """An expression of the module `k` and of `x`, which is [1, 2]; and each launch's threads."""
    trace = project / "trace.jsonl"
    trace.unlink(missing_ok=True)
    code = f"import k, numpy as np; x = np.float32([1, 2]); print(np.array({expression}).tolist())"
    env = {"PYTHONPATH": folder, "GPUBUILD_DEVICE": "cpu", "GPUBUILD_TRACE": str(trace)}
    value = ast.literal_eval(project.call(sys.executable, "-B", "-c", code, env=env).stdout)
    events = map(json.loads, trace.read_text().splitlines() if trace.exists() else ())
    return value, [event["block"][0] for event in events if event["op"] == "launch"]


def lowered(project, *flags):
    """Build. Returns the kernels that were compiled."""
    lines = project.gpubuild("build", "--message-format=json", *flags).stdout.splitlines()
    finished = [e for e in map(json.loads, lines) if e["event"] == "job-finished"]
    return {kernel for e in finished if e["status"] == "ran" for kernel in e["kernels"]}
