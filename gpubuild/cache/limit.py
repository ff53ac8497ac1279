"""The cache's size limit, which costs a build one `stat` until it is reached."""

from __future__ import annotations

import contextlib
import os
import re

from gpubuild.cache.store import BLOCK, Store
from gpubuild.model.diagnostics import UsageError

_VARIABLE = "GPUBUILD_CACHE_LIMIT"
_DEFAULT = 5 << 30


def chosen_limit() -> int:
    text = os.environ.get(_VARIABLE)
    return parse_size(text, f"${_VARIABLE}") if text else _DEFAULT


def parse_size(text: str, origin: str) -> int:
    parts = re.fullmatch(r"([0-9]{1,20}(?:\.[0-9]+)?) ?(?:([KMGT])I?)?B?", text.strip().upper())
    if not parts:
        help = "write a number of bytes, or one with K, M, G or T, such as 500M"
        raise UsageError(f"{origin} is `{text}`, which is not a size", help=help)
    return int(float(parts[1]) * (1 << 10 * " KMGT".index(parts[2] or " ")))


def keep_within_limit(store: Store, limit: int) -> None:
    with contextlib.suppress(OSError):
        if os.lstat(f"{store.home}/tally").st_size * BLOCK <= limit:
            return
    from gpubuild.cache.eviction import evict

    evict(store, limit)
