"""The libraries to measure against. Each enqueues on CUDA's default stream, as ours is told to."""

import os
from functools import cached_property

import model
import numpy as np


class Vendor:
    @cached_property
    def weights(self):
        return {name: self.upload(array) for name, array in model.weights().items()}


class Torch(Vendor):
    name = "PyTorch"

    def __init__(self, device: str) -> None:
        import torch

        if device != "cpu" and not torch.cuda.is_available():
            raise ImportError("this PyTorch cannot use the GPU")
        torch.set_float32_matmul_precision("highest")
        torch.backends.cuda.matmul.allow_fp16_reduced_precision_reduction = False
        self._torch, self._device = torch, device

    def upload(self, array):
        return self._torch.tensor(array, device=self._device)

    def download(self, tensor):
        return tensor.cpu().numpy()

    def copy(self, x, out):
        return out.copy_(x)

    def sum(self, x, out):
        return self._torch.sum(x, 0, out=out)

    def softmax(self, x, out):
        return self._torch.softmax(x, 1)  # it has no `out`, but its allocator has a cache

    def matmul(self, a, b, out):
        return self._torch.mm(a, b, out=out)

    def model(self, x, out):
        with self._torch.inference_mode():
            return model.in_torch(self.weights, x, self._torch.nn.functional)


class NumPy(Vendor):
    """For checking the benchmark itself."""

    name = "NumPy"

    def __init__(self, device: str) -> None:
        self._arrays = np

    def upload(self, array):
        return self._arrays.array(array)

    def download(self, array):
        return array

    def copy(self, x, out):
        self._arrays.copyto(out, x)
        return out

    def sum(self, x, out):
        return x.sum(out=out)

    def softmax(self, x, out):
        self._arrays.exp(self._arrays.subtract(x, x.max(1, keepdims=True), out=out), out=out)
        return self._arrays.divide(out, out.sum(1, keepdims=True), out=out)

    def matmul(self, a, b, out):
        return self._arrays.dot(a, b, out=out)

    def model(self, x, out):
        return model.in_numpy(self.weights, x, self._arrays)


class CuPy(NumPy):
    """Its softmax is several kernels, so PyTorch's is the harder one to match."""

    name = "CuPy"

    def __init__(self, device: str) -> None:
        import cupy

        cupy.cuda.Device(int(device.partition(":")[2] or 0)).use()
        self._arrays = cupy

    def download(self, array):
        return array.get()

    def copy(self, x, out):
        out.data.copy_from_device_async(x.data, x.nbytes)
        return out


VENDORS = {"torch": Torch, "cupy": CuPy, "numpy": NumPy}


def find_vendor(name: str | None, device: str):
    os.environ |= {"NVIDIA_TF32_OVERRIDE": "0", "CUPY_TF32": "0"}
    reasons = []
    for one in [name] if name else ["numpy"] if device == "cpu" else ["torch", "cupy"]:
        try:
            return VENDORS[one](device)
        except ImportError as error:
            reasons.append(f"{one}: {error}")
    raise SystemExit(f"there is nothing to measure against; {'; '.join(reasons)}")
