"""The models beside this file, in NumPy, with their seeded weights and inputs."""

import math

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

SHAPES = {
    "decoder": {"embed": (20, 8), "qkv": (24, 8), "gain": (8,), "up": (12, 8), "head": (20, 12)},
    "convnet": {"conv": (4, 2, 3, 3), "mean": (4,), "depth": (4, 1, 3, 3), "back": (4, 2, 2, 2)},
    "cell": {"input": (16, 6), "hidden": (16, 4), "bias": (16,)},
}
ANGLES = np.outer(np.arange(6), [1, 0.01, 1, 0.01]).astype(np.float32)


def weights(name):
    random = np.random.default_rng(1)
    return {k: random.normal(0, 0.5, s).astype(np.float32) for k, s in SHAPES[name].items()}


def inputs(name, batch):
    random = np.random.default_rng(batch)
    if name == "decoder":
        mask = random.random((batch, 6)) < 0.7
        mask[:, 0] = True
        return [random.integers(0, 20, (batch, 6)), mask]
    shapes = [(2, 8, 8)] if name == "convnet" else [(6,), (4,), (4,)]
    return [random.standard_normal((batch, *shape), np.float32) for shape in shapes]


def decoder(w, tokens, mask):
    x = w["embed"][tokens].astype(np.float64)
    normal = (x - x.mean(-1, keepdims=True)) / np.sqrt(x.var(-1, keepdims=True) + 1e-5)
    q, k, v = (normal @ w["qkv"].T).reshape(-1, 6, 3, 2, 4).transpose(2, 0, 3, 1, 4)
    q, k = (
        t * np.cos(ANGLES) + np.concatenate([-t[..., 2:], t[..., :2]], -1) * np.sin(ANGLES)
        for t in (q, k)
    )
    seen = np.tri(6, dtype=bool) & mask[:, None, None, :]
    shares = np.exp(q @ k.swapaxes(2, 3) / 2) * seen
    x = x + (shares / shares.sum(-1, keepdims=True) @ v).swapaxes(1, 2).reshape(-1, 6, 8)
    x = (x / np.sqrt((x * x).mean(-1, keepdims=True) + 1e-6) * w["gain"]) @ w["up"].T
    logits = (x * (1 + np.vectorize(math.erf)(x / math.sqrt(2))) / 2) @ w["head"].T
    return logits, logits[:, -1].argmax(-1)


def convnet(w, x):
    def windows(x, mode):
        padded = np.pad(x, [(0, 0), (0, 0), (1, 1), (1, 1)], mode)
        return sliding_window_view(padded, (3, 3), (2, 3))

    x = np.einsum("nchwij,fcij->nfhw", windows(x, "constant"), w["conv"])
    x = np.maximum((x - w["mean"][:, None, None]) / math.sqrt(2 + 1e-5), 0)
    small = x.reshape(-1, 4, 4, 2, 4, 2).max((3, 5))
    small = np.einsum("nchwij,cij->nchw", windows(small, "edge"), w["depth"][:, 0])
    back = np.einsum("nchw,cfij->nfhiwj", small, w["back"]).reshape(-1, 2, 8, 8)
    joined = np.concatenate([x, back, small.repeat(2, 2).repeat(2, 3)], 1)
    cut = np.pad(joined, [(0, 0), (0, 0), (0, 0), (1, 0)])[..., :-2]
    return cut, joined.mean((2, 3), keepdims=True)


def cell(w, x, h, c):
    i, f, g, o = np.split(x @ w["input"].T + h @ w["hidden"].T + w["bias"], 4, 1)
    i, f, o = (1 / (1 + np.exp(-gate)) for gate in (i, f, o))
    c = f * c + i * np.tanh(g)
    return o * np.tanh(c), c, c.sum(), x


def expected(name, arrays):
    return {"decoder": decoder, "convnet": convnet, "cell": cell}[name](weights(name), *arrays)
