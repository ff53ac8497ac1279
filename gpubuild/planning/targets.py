"""From the names of targets and devices to targets."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import PurePath

from gpubuild.loading.catalog import Catalog
from gpubuild.manifest.request import Request
from gpubuild.model.diagnostics import MissingError, UsageError, suggest
from gpubuild.model.targets import Device, KernelFormat, Platform, Target

Probe = Callable[[Platform], tuple[tuple[Device, ...], str | None]]
"""Gives a platform's devices, or none and the reason."""


def resolve_targets(request: Request, catalog: Catalog, probe: Probe) -> tuple[Target, ...]:
    """In the order that their platforms list them, so that the user's order changes nothing."""
    names = set()
    for written in request.targets:
        name = written.strip().lower()
        if name == "native":
            names |= _native(catalog, probe)
        elif name in catalog.targets:
            names.add(name)
        else:
            message, help = f"unknown target `{written}`", _nearest_target(name, catalog)
            if request.targets_key is None:
                raise UsageError(message, help=help)
            raise request.document.error(request.targets_key, message, help=help, value=written)
    if request.device is not None:
        names |= targets_for(request.device, catalog, probe) - {
            catalog.targets[n].chip for n in names
        }
    chosen: dict[str, Target] = {}
    for target in (target for name, target in catalog.targets.items() if name in names):
        if (other := chosen.setdefault(target.chip, target)) is not target:
            message = f"the targets {other.name} and {target.name} are both for {target.chip}"
            raise UsageError(message, help="a device could not tell them apart; choose one")
    return tuple(chosen.values())


def kernel_format(
    file_name: str, targets: Sequence[Target], catalog: Catalog
) -> tuple[KernelFormat, tuple[Target, ...]]:
    """The format of a file of kernels alone, and the targets that go into it."""
    suffix = PurePath(file_name).suffix
    formats = [(p, f) for p in catalog.platforms.values() for f in p.formats]
    if suffix not in (known := dict.fromkeys(format.suffix for _, format in formats)):
        raise UsageError(
            f"no kind of output has the suffix `{suffix}`",
            help=f"use none for an executable, or one of {' '.join(['.so .a .o', *known])}",
        )
    found: list[tuple[KernelFormat, tuple[Target, ...]]] = []
    for platform, format in formats:
        ours = [t for t in targets if t.platform == platform.name and format.suffix == suffix]
        chosen = tuple(dict.fromkeys(filter(None, (_held(format, t, catalog) for t in ours))))
        if (len(chosen) > 1 and not format.packed) or (chosen and found):
            raise UsageError(f"a {suffix} file is for one target", help="choose it with --target")
        if chosen:
            found.append((format, chosen))
    if found:
        return found[0]
    listed = ", ".join(target.name for target in targets)
    raise UsageError(f"a {suffix} file cannot hold code for {listed}", help="choose with --target")


def _held(format: KernelFormat, target: Target, catalog: Catalog) -> Target | None:
    """The target that a file of this format holds in the place of `target`."""
    if (name := format.target_for(target)) is None:
        return None
    held = catalog.targets[name]
    # One that a plugin has added keeps its own steps and limits.
    return held if target.name == target.chip else replace(target, chip=held.chip)


def _platform_of(device: str, catalog: Catalog) -> tuple[Platform, int]:
    """The platform and ordinal that a device's name stands for."""
    name, colon, ordinal = device.partition(":")
    if name not in catalog.platforms or (colon and not ordinal.isdecimal()):
        # The nearest spelling would send whoever asks for `gpu` to `cpu`.
        help = f"choose from auto, {', '.join(catalog.platforms)}, with any number as in cuda:1"
        raise UsageError(f"unknown device `{device}`", help=help)
    return catalog.platforms[name], int(ordinal or 0)


def _nearest_target(name: str, catalog: Catalog) -> str:
    # Between `sm_70` and `sm_75`, the near number is a better guess than the near spelling.
    def parts(text: str) -> tuple[str, int]:
        found = re.fullmatch(r"([a-z]+)[_-]?(\d+)[a-z]?", text)
        return (found[1], int(found[2])) if found else (text, 0)

    if re.search(r"[,;\s]", name):
        return "give each target by itself: in a string of its own, or after its own --target"
    kind, number = parts(name)
    if similar := [known for known in catalog.targets if parts(known)[0] == kind]:
        return f"did you mean `{min(similar, key=lambda known: abs(parts(known)[1] - number))}`?"
    return suggest(name, [*catalog.targets, "native"])


def _gpus(catalog: Catalog, probe: Probe) -> tuple[set[str], list[str]]:
    """The targets of this machine's GPUs, and for each platform that has none, why."""
    probes = [probe(p) for p in catalog.platforms.values() if p.is_gpu and p.is_native]
    found = {device.target for devices, _ in probes for device in devices}
    return found, [reason for _, reason in probes if reason]


def _native(catalog: Catalog, probe: Probe) -> set[str]:
    found, reasons = _gpus(catalog, probe)
    if not found:
        help = "name the chips instead; building needs no GPU"
        raise MissingError("the target `native` needs a GPU", notes=reasons, help=help)
    return _known(found, catalog)


def targets_for(device: str, catalog: Catalog, probe: Probe) -> set[str]:
    if device == "auto":
        hosts = (p for p in catalog.platforms.values() if not p.is_gpu)
        return _known(_gpus(catalog, probe)[0], catalog) or {
            t.chip for p in hosts for t in p.targets
        }
    platform, ordinal = _platform_of(device, catalog)
    devices, reason = probe(platform)
    targets = {found.target for found in devices if found.ordinal == ordinal}
    if not targets:
        notes = [reason or f"{platform.name} has {len(devices)}, numbered from 0"]
        help = "`gpubuild doctor` lists the devices; `--device cpu` needs no GPU"
        raise MissingError(f"this machine has no device {device}", notes=notes, help=help)
    return _known(targets, catalog)


def _known(names: set[str], catalog: Catalog) -> set[str]:
    if unknown := sorted(names - catalog.targets.keys()):
        raise MissingError(f"gpubuild cannot build for this machine's GPU, which is {unknown[0]}")
    return names
