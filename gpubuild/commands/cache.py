"""`gpubuild cache`."""

from __future__ import annotations

from collections.abc import Sequence

from gpubuild.cache.entries import Entry, remove, survey
from gpubuild.cache.eviction import is_damaged, prune
from gpubuild.cache.limit import chosen_limit, parse_size
from gpubuild.commands.cli.context import Session
from gpubuild.model.diagnostics import BuildError, Diagnostic, ExitStatus, UsageError
from gpubuild.reporting.text import count, printable, size


def cache(session: Session, action: str, limit: str | None) -> ExitStatus:
    if limit is not None and action != "prune":
        raise UsageError("--limit is for `gpubuild cache prune`")
    if action == "stats":
        return _stats(session)
    try:
        if action == "verify":
            return _verify(session)
        return _prune(session, chosen_limit() if limit is None else parse_size(limit, "--limit"))
    except BrokenPipeError:
        raise
    except OSError as error:
        raise BuildError(f"cannot {action} {error.filename}: {error.strerror}") from None


def _stats(session: Session) -> ExitStatus:
    entries, folder, limit = survey(session.store), session.store.folder, chosen_limit()
    files, used = _totals(entries)
    reproducers = sum(entry.kind == "reproducers" for entry in entries)
    lines = {"folder": folder, "size": size(used), "limit": size(limit), "files": f"{files:,}"}
    lines["reproducers"] = f"{reproducers:,}"
    text = "\n".join(f"{name:13}{printable(value)}" for name, value in lines.items())
    fields = {"size": used, "limit": limit, "files": files, "reproducers": reproducers}
    session.tell("cache-stats", text, folder=folder, **fields)
    return ExitStatus.DONE


def _prune(session: Session, limit: int) -> ExitStatus:
    (removed, freed), (files, used) = map(_totals, prune(session.store, limit))
    text = f"removed {count(removed, 'file')} ({size(freed)}); the cache holds {size(used)}"
    session.tell("cache-pruned", text, removed=removed, freed=freed, files=files, size=used)
    return ExitStatus.DONE


def _verify(session: Session) -> ExitStatus:
    entries = survey(session.store, ["blobs", "keys"])
    damaged = []
    for entry in filter(is_damaged, entries):
        session.report(Diagnostic("warning", f"{entry.files[0]} is damaged"))
        damaged.append(entry)
    for entry in damaged:
        remove(entry)
    found = f"removed {len(damaged):,} that had damage" if damaged else "all are sound"
    text = f"checked {count(len(entries), 'file')}; {found}"
    session.tell("cache-verified", text, files=len(entries), damaged=len(damaged))
    return ExitStatus.FAILED if damaged else ExitStatus.DONE


def _totals(entries: Sequence[Entry]) -> tuple[int, int]:
    return sum(len(entry.files) for entry in entries), sum(entry.size for entry in entries)
