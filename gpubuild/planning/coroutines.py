"""How the job graph is written: as coroutines that wait for jobs and for each other.

Kernels are known only after outlining, so the graph unfolds as results come in. The scheduler
drives the coroutines; nothing here runs a job.
"""

from __future__ import annotations

from collections.abc import Coroutine, Generator, Iterable, Sequence
from typing import Any, NamedTuple, TypeVar

from gpubuild.planning.jobs import Job, Outcome

T = TypeVar("T")
Work = Coroutine[Any, Any, T]


Order = tuple[int, ...]
"""Where a coroutine stands in the graph. These sort as if all ran one after another."""


class Failed(Exception):
    """Something that this work needs has failed, and has been reported."""


class Batch(NamedTuple):
    """The joint result of many jobs: recall it, or with `outcome`, remember it."""

    label: str
    key: str
    outcome: Outcome | None = None


class Wait:
    def __init__(self, awaited: Job | Batch | list[Work[Any]] | None) -> None:
        self.awaited = awaited

    def __await__(self) -> Generator[Wait, Any, Any]:
        return (yield self)


async def outcome_of(job: Job) -> Outcome:
    outcome: Outcome = await Wait(job)
    return outcome


async def current_order() -> Order:
    order: Order = await Wait(None)
    return order


async def gather(works: Iterable[Work[T]]) -> list[T | None]:
    """Do all of them side by side and to their ends. None stands for one that failed."""
    results: list[T | None] = await Wait(list(works))
    return results


def complete(results: Sequence[T | None]) -> list[T]:
    """The results of `gather`, if none failed."""
    if any(result is None for result in results):
        raise Failed
    return [result for result in results if result is not None]
