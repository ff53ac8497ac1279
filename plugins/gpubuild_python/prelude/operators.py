from __future__ import annotations

import contextlib as _contextlib
import importlib as _importlib
import typing as _t

import numpy as _np


class _Operand(_t.NamedTuple):
    name: str
    kind: str
    """As a schema of PyTorch's has it; empty if it has no such thing."""
    element: str
    is_written: bool = False
    is_packed: bool = True


class _Operator(_t.NamedTuple):
    """A function as a `torch.library` op. A scalar result becomes a tensor of rank 0."""

    function: _t.Callable[..., _t.Any]
    arguments: tuple[_Operand, ...]
    results: tuple[_Operand, ...]
    sizes: _t.Callable[[_t.Sequence[_t.Any]], tuple[tuple[_t.Any, ...], ...]]
    """Of each result, given the arguments. None is known only once the function has run."""

    def obstacle(self, torch: _t.Any) -> str | None:
        for operand in (*self.arguments, *self.results):
            if not operand.kind or not hasattr(torch, operand.element):
                return f"PyTorch's ops have no type for its `{operand.name}`"
        return None

    def define(self, torch: _t.Any, name: str, on_stream: _t.Any) -> _t.Any:
        parameters = ", ".join(
            f"{one.kind}{f'(a{number}!)' * one.is_written} {one.name}"
            for number, one in enumerate(self.arguments)
        )
        returned = ", ".join("Tensor" for _ in self.results)
        returned = returned if len(self.results) == 1 else f"({returned})"

        def run(*given: _t.Any) -> _t.Any:
            device = _device_among(torch, given)
            scope = _contextlib.nullcontext()
            if device.type == "cuda":
                scope = on_stream(torch.cuda.current_stream(device))
            with scope:
                return _unwrapped(self._call(torch, given, device))

        def shapes(*given: _t.Any) -> _t.Any:
            device, context = _device_among(torch, given), torch.library.get_ctx
            sizes = [
                [context().new_dynamic_size() if n is None else n for n in one]
                for one in self.sizes(given)
            ]
            pairs = zip(self.results, sizes, strict=True)
            return _unwrapped([_empty(torch, result, size, device) for result, size in pairs])

        written = [one.name for one in self.arguments if one.is_written]
        schema = f"({parameters}) -> {returned}"
        op = torch.library.custom_op(name, run, mutates_args=written, schema=schema)
        op.register_fake(shapes)
        return op

    def _call(self, torch: _t.Any, given: _t.Sequence[_t.Any], device: _t.Any) -> list[_t.Any]:
        # The compiler chooses layouts, so one that the function cannot take is copied.
        passed = [
            _plain(value, one.is_packed) if one.kind == "Tensor" else value
            for one, value in zip(self.arguments, given, strict=True)
        ]
        supplied = {
            result.name: _empty(torch, result, size, device)
            for result, size in zip(self.results, self.sizes(given), strict=True)
            if result.kind == "Tensor" and not any(n is None for n in size)
        }
        returned = self.function(*passed, **supplied)
        for one, value, used in zip(self.arguments, given, passed, strict=True):
            if one.is_written and used.data_ptr() != value.data_ptr():
                value.copy_(used)
        values = [returned] if len(self.results) == 1 else returned or ()
        return [
            supplied[one.name] if one.name in supplied else _to_torch(torch, one, value)
            for one, value in zip(self.results, values, strict=True)
        ]


def _plain(tensor: _t.Any, is_packed: bool) -> _t.Any:
    tensor = tensor.detach().resolve_conj().resolve_neg()
    return tensor.contiguous() if is_packed else tensor


def _device_among(torch: _t.Any, values: _t.Sequence[_t.Any]) -> _t.Any:
    devices = (value.device for value in values if isinstance(value, torch.Tensor))
    return next((device for device in devices if device.type != "cpu"), torch.device("cpu"))


def _empty(torch: _t.Any, result: _Operand, size: _t.Sequence[_t.Any], device: _t.Any) -> _t.Any:
    device = device if result.kind == "Tensor" else "cpu"
    return torch.empty(size, dtype=getattr(torch, result.element), device=device)


def _to_torch(torch: _t.Any, result: _Operand, value: _t.Any) -> _t.Any:
    dtype = getattr(torch, result.element)
    if result.kind != "Tensor":
        return torch.tensor(value, dtype=dtype, device="cpu")
    if not isinstance(value, _np.ndarray):
        return torch.from_dlpack(value)
    tensor = _empty(torch, result, value.shape, "cpu")
    if value.size:  # by its bytes, since NumPy lacks some of the types
        tensor.view(-1).view(torch.uint8).numpy()[:] = value.ravel().view(_np.uint8)
    return tensor


def _unwrapped(results: list[_t.Any]) -> _t.Any:
    return results[0] if len(results) == 1 else tuple(results) or None


def _register_operators(
    namespace: str, names: _t.Iterable[str] | None, on_stream: _t.Any
) -> dict[str, _t.Any]:
    torch = _importlib.import_module("torch")
    if not namespace.isidentifier() or not namespace.isascii():
        raise ValueError(f"{namespace!r} cannot be a namespace of PyTorch's ops")
    if names is None:
        names = [name for name, one in _operators.items() if not one.obstacle(torch)]
    chosen = [names] if isinstance(names, str) else [*names]
    for name in chosen:
        if name not in _operators:
            raise ValueError(f"{__name__} has no function {name!r}")
        if obstacle := _operators[name].obstacle(torch):
            raise TypeError(f"{name} cannot be an op: {obstacle}")
    return {n: _operators[n].define(torch, f"{namespace}::{n}", on_stream) for n in chosen}


_operators: dict[str, _Operator] = {}
