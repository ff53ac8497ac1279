"""`gpubuild cache`."""

from __future__ import annotations

from collections.abc import Sequence

from gpubuild.cache.entries import Entry, list_entries, remove
from gpubuild.cache.eviction import is_damaged, prune
from gpubuild.cache.limit import chosen_limit, parse_size
from gpubuild.commands.cli.context import Context
from gpubuild.commands.cli.flags import Parser
from gpubuild.model.diagnostics import BuildError, Diagnostic, ExitStatus, UsageError
from gpubuild.reporting.text import count, printable, size


def add_flags(parser: Parser) -> None:
    help = "show its size; remove the least recently used entries; or find and remove damaged ones"
    parser.add_argument("action", choices=("stats", "prune", "verify"), help=help)
    help = "prune to SIZE, such as 500M or 0; default: $GPUBUILD_CACHE_LIMIT, or 5G"
    parser.add_argument("--limit", metavar="SIZE", help=help)


def run(context: Context) -> int:
    action, limit = context.flags.action, context.flags.limit
    if limit is not None and action != "prune":
        raise UsageError("--limit is for `gpubuild cache prune`")
    if action == "stats":
        return _stats(context)
    try:
        if action == "verify":
            return _verify(context)
        return _prune(context, chosen_limit() if limit is None else parse_size(limit, "--limit"))
    except BrokenPipeError:
        raise
    except OSError as error:
        raise BuildError(f"cannot {action} {error.filename}: {error.strerror}") from None


def _stats(context: Context) -> ExitStatus:
    entries, folder, limit = (
        list_entries(context.engine.store),
        context.engine.store.folder,
        chosen_limit(),
    )
    files, used = _totals(entries)
    reproducers = sum(entry.kind == "reproducers" for entry in entries)
    lines = {"folder": folder, "size": size(used), "limit": size(limit), "files": f"{files:,}"}
    lines["reproducers"] = f"{reproducers:,}"
    text = "\n".join(f"{name:13}{printable(value)}" for name, value in lines.items())
    fields = {"size": used, "limit": limit, "files": files, "reproducers": reproducers}
    context.print("cache-stats", text, folder=folder, **fields)
    return ExitStatus.DONE


def _prune(context: Context, limit: int) -> ExitStatus:
    (removed, freed), (files, used) = map(_totals, prune(context.engine.store, limit))
    text = f"removed {count(removed, 'file')} ({size(freed)}); the cache holds {size(used)}"
    context.print("cache-pruned", text, removed=removed, freed=freed, files=files, size=used)
    return ExitStatus.DONE


def _verify(context: Context) -> ExitStatus:
    entries = list_entries(context.engine.store, ["blobs", "keys"])
    damaged = []
    for entry in filter(is_damaged, entries):
        context.report(Diagnostic("warning", f"{entry.files[0]} is damaged"))
        damaged.append(entry)
    for entry in damaged:
        remove(entry)
    found = f"removed {len(damaged):,} that had damage" if damaged else "all are sound"
    text = f"checked {count(len(entries), 'file')}; {found}"
    context.print("cache-verified", text, files=len(entries), damaged=len(damaged))
    return ExitStatus.FAILED if damaged else ExitStatus.DONE


def _totals(entries: Sequence[Entry]) -> tuple[int, int]:
    return sum(len(entry.files) for entry in entries), sum(entry.size for entry in entries)
