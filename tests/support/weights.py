"""Models with weights, as torch-mlir prints them."""

import numpy as np

IN_A_FILE = "--set=stage.link.weights=safetensors"


def tensor(shape, element="f32"):
    return f"tensor<{''.join(f'{size}x' for size in shape)}{element}>"


def resources(**arrays):
    blobs = ",\n".join(f'{name}: "0x08000000{a.tobytes().hex()}"' for name, a in arrays.items())
    return f"\n{{-#\ndialect_resources: {{ builtin: {{\n{blobs}\n}} }}\n#-}}\n"


def layer(seed):
    """`forward`, which adds its count of calls to a linear layer; and that layer, in NumPy."""
    random = np.random.default_rng(seed)
    weight, bias = (random.integers(-9, 9, shape).astype(np.float32) for shape in ((3, 5), (1, 3)))
    x, y, w, t = tensor((1, 5)), tensor((1, 3)), tensor((3, 5)), tensor((5, 3))
    text = f"""
ml_program.global public mutable @calls(dense<0.0> : {y}) : {y}
func.func @forward(%x: {x}) -> {y} {{
  %w = arith.constant dense_resource<weight> : {w}
  %b = arith.constant dense_resource<bias> : {y}
  %one = arith.constant dense<1.0> : {y}
  %e = tensor.empty() : {t}
  %t = linalg.transpose ins(%w : {w}) outs(%e : {t}) permutation = [1, 0]
  %p = linalg.matmul ins(%x, %t : {x}, {t}) outs(%b : {y}) -> {y}
  %calls = ml_program.global_load @calls : {y}
  %more = arith.addf %calls, %one : {y}
  ml_program.global_store @calls = %more : {y}
  %r = arith.addf %p, %calls : {y}
  return %r : {y}
}}"""
    return text + resources(weight=weight, bias=bias), lambda x: x @ weight.T + bias
