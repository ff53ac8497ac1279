"""Which plugin knows an address, and the settings that come with it."""

from __future__ import annotations

import math
import os
import re

from gpubuild.loading.discovery import load_remote
from gpubuild.loading.hooks import Hooks
from gpubuild.model.diagnostics import UsageError


def connect(hooks: Hooks, hook: str, variable: str) -> object:
    """The answer to `hook` for the address in `variable`. The project's plugins are asked first."""
    address = os.environ[variable].strip()
    for asked in (hooks, Hooks(load_remote())):
        for plugin in asked.implementers(hook):
            if (found := asked.call(plugin, hook, address=address)) is not None:
                return found
    known = "tcp:// and tls://" if hook == "executor" else "http:// and https://"
    help = f"the built-in one takes {known}; name any other in the manifest's `plugins`"
    raise UsageError(f"no plugin knows the kind of address in ${variable}", help=help)


def shown_address(variable: str) -> str:
    """Its scheme and host. Any other part may hold a secret."""
    found = re.match(r"(\w[\w+.-]*://)(?:.*@)?([\w.:\[\]-]*)", os.environ[variable].strip(), re.S)
    return found[1] + found[2] if found else f"${variable}"


def seconds_from(variable: str, default: float) -> float:
    try:
        if 0 < (seconds := float(os.environ.get(variable) or default)) < math.inf:
            return seconds
    except ValueError:
        pass
    raise UsageError(f"${variable} must be a number of seconds above 0")
