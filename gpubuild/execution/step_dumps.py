"""`--emit all`: the IR after each step that has changed it."""

from __future__ import annotations

import re

from gpubuild.model.stages import PHASES, STAGES
from gpubuild.model.units import DeviceCode, ForeignCode, ModuleUnit, Source, Unit
from gpubuild.planning.jobs import Phase

_LARGE_SOURCE = 16 << 20
_SEPARATOR = b"// -----\n"


def module_text(unit: ModuleUnit, *, with_locations: bool) -> bytes:
    """This is printed at each step, and a model's weights would take seconds each time."""
    devices = unit.device_modules if isinstance(unit, Source) else []
    modules = (unit.module, *(device.module for device in devices))
    is_large = isinstance(unit, Source) and len(unit.original) > _LARGE_SOURCE
    limits = {"large_elements_limit": 1 << 10, "large_resource_limit": 1 << 10} if is_large else {}
    flags = {"enable_debug_info": with_locations, "use_local_scope": is_large, **limits}
    return _SEPARATOR.join(module.operation.get_asm(binary=True, **flags) for module in modules)


class StepDumps:
    """Those of one phase on one unit. Each goes into `files`, under a name that starts with `/`."""

    def __init__(self, phase: Phase, unit: Unit, files: dict[str, bytes]) -> None:
        self._phase, self._unit, self._files = phase, unit, files
        self._before = self._forms()

    def after(self, step: str) -> None:
        """The number sorts the steps of all stages, and follows from this job's key alone."""
        stage, forms = PHASES[self._phase.name][0], self._forms()
        number = f"{STAGES.index(stage) + 1}{self._phase.steps.index(step) + 1:02}"
        stem = re.sub(r"[^\w+-]", "_", f"{number}-{stage}-{step}")
        for suffix, text in forms.items():
            if text and text != self._before.get(suffix):
                earlier = self._files.get(name := f"/{stem}{suffix}")
                self._files[name] = earlier + _SEPARATOR + text if earlier else text
        self._before = forms

    def _forms(self) -> dict[str, bytes]:
        """What the unit holds, by the suffix of its file."""
        unit = self._unit
        if isinstance(unit, Source) and not unit.is_parsed:
            return {".txt": unit.data}
        forms = {unit.suffix: unit.code} if isinstance(unit, DeviceCode | ForeignCode) else {}
        if isinstance(unit, ModuleUnit):
            forms.setdefault(".mlir", module_text(unit, with_locations=False))
        return forms
