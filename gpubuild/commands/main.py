"""The `gpubuild` program. It imports next to nothing until it knows that there is work."""

from __future__ import annotations

import contextlib
import gc
import marshal
import os
import sys

from gpubuild.cache.states import still_hold
from gpubuild.cache.store import Store, cache_folder, digest

_INTERRUPTED, _BROKEN_PIPE = 130, 141  # 128 and the signal's number


def main() -> None:
    # Manifests and MLIR write paths in UTF-8, whatever the locale.
    if sys.getfilesystemencoding() != "utf-8" and "utf8" not in sys._xoptions:
        os.execv(sys.executable, [sys.executable, "-X", "utf8", *sys.orig_argv[1:]])
    gc.disable()  # the driver makes next to no cycles; workers turn it on again
    _open_standard_streams()
    try:
        status = _status(sys.argv[1:])
        sys.stdout.flush()
    except KeyboardInterrupt as interrupt:
        status = 128 + interrupt.args[0] if interrupt.args else _INTERRUPTED
    except BrokenPipeError:
        status = _BROKEN_PIPE
    except OSError as error:
        with contextlib.suppress(OSError):
            print(f"error: cannot write the output: {error.strerror}", file=sys.stderr)
        status = 1
    os._exit(status)  # tearing down MLIR's modules would take longer than some builds


def _status(arguments: list[str]) -> int:
    store, key = Store(cache_folder()), _receipt_key(arguments)
    if key and (report := _report_of_receipt(store, key)) is not None:
        print(report, end="", file=sys.stderr, flush=True)
        return 0
    from gpubuild.commands.cli.dispatch import dispatch

    return dispatch(arguments, store, key)


def _receipt_key(arguments: list[str]) -> str | None:
    """None for a command that leaves no receipt. `build.py` says what one holds."""
    if not arguments or arguments[0] != "build":
        return None
    try:
        facts = [arguments, os.getcwd(), os.isatty(2)]
    except OSError:
        return None
    return digest(ascii(["receipt", *facts, __file__, sys.path, sys.version]).encode())


def _report_of_receipt(store: Store, key: str) -> str | None:
    """What the command prints, if nothing has changed that it depends on."""
    try:
        observations, report = marshal.loads(store.recall(key) or b"")
        return str(report) if still_hold(observations) else None
    except (OSError, EOFError, LookupError, TypeError, ValueError):
        return None


def _open_standard_streams() -> None:
    """One that is closed would give its number to the next file that we open."""
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:
            os.set_inheritable(descriptor := os.open(os.devnull, os.O_RDWR), True)
            setattr(sys, name, os.fdopen(descriptor, mode))
