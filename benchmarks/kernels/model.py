"""A whole model at batch size 1: two transformer layers, in NumPy, in PyTorch and as exported.

model.mlir is torch-mlir's export, less the bytes of the weights, which follow from a seed. Run this
file, with torch and torch-mlir, to write it again.
"""

import math
import re
from pathlib import Path

import numpy as np

LAYERS, TOKENS, WIDTH, HEADS = 2, 32, 128, 4
SHAPE = [1, TOKENS, WIDTH]
_LINEARS = {"qkv": (3, 1), "mix": (1, 1), "up": (4, 1), "down": (1, 4)}
_EXPORT = Path(__file__).with_name("model.mlir")


def weights() -> dict[str, np.ndarray]:
    random, made = np.random.RandomState(0), {}
    for layer in range(LAYERS):
        for name, (rows, columns) in _LINEARS.items():
            shape = (rows * WIDTH, columns * WIDTH)
            made[f"{name}{layer}"] = random.normal(0, shape[1] ** -0.5, shape)
            made[f"{name}{layer}_bias"] = random.normal(0, 0.1, shape[0])
        for name in ("first", "second"):
            made[f"{name}{layer}"] = random.normal(1, 0.1, WIDTH)
            made[f"{name}{layer}_bias"] = random.normal(0, 0.1, WIDTH)
    return {name: array.astype(np.float32) for name, array in made.items()}


def in_numpy(w, x, arrays=np):
    def linear(x, name):
        return x @ w[name].T + w[f"{name}_bias"]

    def norm(x, name):
        normal = (x - x.mean(-1, keepdims=True)) / arrays.sqrt(x.var(-1, keepdims=True) + 1e-5)
        return normal * w[name] + w[f"{name}_bias"]

    for n in range(LAYERS):
        qkv = linear(norm(x, f"first{n}"), f"qkv{n}").reshape(1, TOKENS, 3, HEADS, -1)
        q, k, v = qkv.transpose(2, 0, 3, 1, 4)
        shares = arrays.exp(q @ k.swapaxes(2, 3) / math.sqrt(WIDTH // HEADS))
        mixed = (shares / shares.sum(-1, keepdims=True) @ v).swapaxes(1, 2).reshape(SHAPE)
        x = x + linear(mixed, f"mix{n}")
        x = x + linear(arrays.maximum(linear(norm(x, f"second{n}"), f"up{n}"), 0), f"down{n}")
    return x


def in_torch(w, x, functional):
    def linear(x, name):
        return functional.linear(x, w[name], w[f"{name}_bias"])

    def norm(x, name):
        return functional.layer_norm(x, (WIDTH,), w[name], w[f"{name}_bias"])

    for n in range(LAYERS):
        qkv = linear(norm(x, f"first{n}"), f"qkv{n}").split(WIDTH, 2)
        q, k, v = (part.view(1, TOKENS, HEADS, -1).transpose(1, 2) for part in qkv)
        mixed = functional.scaled_dot_product_attention(q, k, v).transpose(1, 2).reshape(SHAPE)
        x = x + linear(mixed, f"mix{n}")
        x = x + linear(linear(norm(x, f"second{n}"), f"up{n}").relu(), f"down{n}")
    return x


def _blob(array: np.ndarray) -> str:
    return f"0x04000000{array.tobytes().hex().upper()}"


def source() -> str:
    blobs = ",\n".join(f'{name}: "{_blob(array)}"' for name, array in weights().items())
    resources = f"dialect_resources: {{ builtin: {{\n{blobs}\n}} }}"
    return f"{_EXPORT.read_text()}\n{{-#\n{resources}\n#-}}\n"


def export() -> None:
    import torch
    from torch_mlir import fx

    class Model(torch.nn.Module):
        def forward(self, x):
            return in_torch(dict(self.named_buffers()), x, torch.nn.functional)

    model, names = Model(), {}
    for name, array in weights().items():
        model.register_buffer(name, torch.tensor(array))
        names[_blob(array)] = name
    x = torch.zeros(SHAPE)
    module = fx.export_and_import(model, x, func_name="model", output_type="linalg-on-tensors")
    code, _, blobs = str(module).partition("\n{-#")
    for resource, blob in re.findall(r'(\S+): "(0x\w+)"', blobs):
        code = code.replace(f"<{resource}>", f"<{names[blob]}>")
    _EXPORT.write_text(code)


if __name__ == "__main__":
    export()
