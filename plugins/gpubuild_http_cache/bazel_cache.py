"""Each entry is a blob in /cas/ under its digest, and an action result in /ac/ that names it."""

from __future__ import annotations

from hashlib import sha256

from gpubuild.api import BuildError, frozen
from gpubuild.api.remote import DamagedEntry
from gpubuild_http_cache import action_result
from gpubuild_http_cache.client import HttpClient

_MAX_ACTION_RESULT = 64 << 10
_MAX_BLOB = 256 << 20


@frozen
class BazelCache:
    client: HttpClient

    def get(self, key: str) -> bytes | None:
        if (message := self.client.get(f"ac/{key}", _MAX_ACTION_RESULT)) is None:
            return None
        try:
            digest, size = action_result.decode(message)
        except ValueError as error:
            raise DamagedEntry(f"ac/{key} is no action result: {error}") from None
        if size > _MAX_BLOB:
            raise DamagedEntry(f"ac/{key} names a blob of more than {_MAX_BLOB >> 20} MiB")
        # A server may evict a blob before the action result that names it.
        if (blob := self.client.get(f"cas/{digest}", size)) is None:
            return None
        if len(blob) != size or sha256(blob).hexdigest() != digest:
            raise DamagedEntry(f"the blob of ac/{key} does not match its digest")
        return blob

    def put(self, key: str, data: bytes) -> None:
        if len(data) > _MAX_BLOB:
            raise BuildError(f"a result has more than the {_MAX_BLOB >> 20} MiB that it takes")
        digest = sha256(data).hexdigest()
        self.client.put(f"cas/{digest}", data)
        self.client.put(f"ac/{key}", action_result.encode(digest, len(data)))
