"""A shared cache on any server of Bazel's HTTP cache protocol."""

from __future__ import annotations

import os
from importlib.util import find_spec
from typing import TYPE_CHECKING

from gpubuild.api import MissingError, hookimpl

if TYPE_CHECKING:
    from gpubuild.api.remote import SharedCache


@hookimpl
def gpubuild_shared_cache(address: str) -> SharedCache | None:
    if not address.lower().startswith(("http://", "https://")):
        return None
    if not all(map(find_spec, ("urllib3", "google", "google.protobuf"))):
        raise MissingError(
            "a shared cache over HTTP needs the packages urllib3 and protobuf",
            help="run `pip install 'gpubuild[http-cache]'`",
        )
    from gpubuild_http_cache.bazel_cache import BazelCache
    from gpubuild_http_cache.client import HttpClient

    return BazelCache(
        HttpClient(address, os.environ.get("GPUBUILD_SHARED_CACHE_TOKEN", "").strip())
    )
