"""Storage for the weights' symbols: their bytes, or `.bss` that the first call fills."""

from __future__ import annotations

import itertools
import re
from collections import Counter
from collections.abc import Iterator, Mapping
from pathlib import Path, PurePath

from gpubuild.api import Artifact, Weight
from gpubuild_weights import safetensors

_PROLOGUE = ('.file "weights.s"', '.section .note.GNU-stack,"",%progbits')


def embed(artifact: Artifact) -> None:
    weights = [weight for source in artifact.sources for weight in source.weights]
    lines, at = [*_PROLOGUE], 0
    for weight in weights:
        kind, flags = (".rodata", "a") if weight.is_constant else (".data", "aw")
        # A section each, so that the linker drops the weights of what is not exported.
        lines += [f'.section {kind}.{weight.symbols[0]},"{flags}",%progbits', *_labels(weight)]
        lines += [f'.incbin "weights.bin",{at},{len(weight.data)}'] if len(weight.data) else []
        at += len(weight.data)
    artifact.objects["weights"] = _assemble(artifact, lines, [weight.data for weight in weights])


def write_safetensors(artifact: Artifact) -> None:
    weights = dict(sorted(_named(artifact)))
    artifact.outputs["weights"] = safetensors.write(weights)
    if not weights:
        return
    lines = [*_PROLOGUE, '.section .bss.gb_weights,"aw",%nobits']
    for weight in weights.values():
        lines += [*_labels(weight), f".zero {max(len(weight.data), 1)}"]
    artifact.objects["weights"] = _assemble(artifact, lines, [])
    table = _table(artifact.weights_file, weights)
    table += f"const bool gb_weights_are_searched = {artifact.kind in ('static', 'object'):d};\n"
    artifact.objects["weight_table"] = artifact.cc.compile("weight_table.c", table)
    for name in ("header.c", "loader.c"):
        source = Path(__file__).with_name("c").joinpath(name).read_bytes()
        artifact.objects[f"weights {name}"] = artifact.cc.compile(name, source, opt_level=1)


def _named(artifact: Artifact) -> Iterator[tuple[str, Weight]]:
    """`model/name`, for a weight of `src/model.mlir`."""
    stems = Counter(PurePath(source.path).stem for source in artifact.sources if source.weights)
    taken = set()
    for source in artifact.sources:
        path = PurePath(source.path)
        owner = path.stem if stems[path.stem] == 1 else str(path.with_suffix(""))
        for weight in source.weights:
            plain = re.sub(r"[^A-Za-z0-9_./-]", "_", f"{owner}/{weight.name}")
            names = itertools.chain([plain], (f"{plain}_{n}" for n in itertools.count(1)))
            taken.add(name := next(name for name in names if name not in taken))
            yield name, weight


def _labels(weight: Weight) -> Iterator[str]:
    yield f".balign {weight.alignment}"
    for symbol in weight.symbols:
        yield from (f".globl {symbol}", f".hidden {symbol}", f"{symbol}:")


def _assemble(artifact: Artifact, lines: list[str], data: list[memoryview]) -> bytes:
    artifact.cc.sources["weights.s"] = text = "\n".join([*lines, ""]).encode()
    with artifact.cc.folder({"weights.s": text}) as folder:
        with open(folder / "weights.bin", "wb") as file:
            file.writelines(data)
        artifact.cc.run(folder, "cc", "-c", "weights.s", "-o", "weights.o")
        return (folder / "weights.o").read_bytes()


def _table(file: str, weights: Mapping[str, Weight]) -> str:
    lines, rows = ['#include "gpubuild/weights.h"'], []
    for name, weight in weights.items():
        dtype, shape = safetensors.dtype_and_shape(weight)
        lines.append(f"extern char {weight.symbols[0]}[];")
        sizes = ", ".join(map(str, [*shape, 0]))
        rows.append(
            f'{{"{name}", "{dtype}", {len(shape)}, (const uint64_t[]){{{sizes}}}, '
            f"{len(weight.data)}u, {weight.symbols[0]}}},"
        )
    escaped = "".join(f"\\{byte:03o}" for byte in file.encode(errors="surrogateescape"))
    lines += ["static const gb_weight weights[] = {", *rows, "};"]
    lines.append(
        f'const gb_weight_file gb_this_weight_file = {{"{escaped}", {len(rows)}, weights}};'
    )
    return "\n".join([*lines, ""])
