"""Copied, as `sitecustomize`, before each Python that a check starts, so that it imports this checkout's code.

An editable install names the checkout that it was made in. Its paths are turned to this checkout; and if a
module still comes from another, its file is reported. The project's own Python runs this, so it needs nothing new.
"""

import atexit
import os
import sys

CHECKOUTS_FILE = "checkouts"  # beside the copy: the roots, this checkout's first
STRAYS_FILE = "strays"

_FOLDER = os.path.dirname(__file__)
_INSTALLED = ("/site-packages/", "/dist-packages/", "/node_modules/")


def _counterpart(path: str, roots: "list[str]") -> str:
    """The path in this checkout that stands for one in another."""
    real = os.path.realpath(path) + "/"
    owner = max((root for root in roots if real.startswith(root + "/")), key=len, default=roots[0])
    # An environment may lie in a checkout, and is none of its code.
    prefixes = [os.path.realpath(prefix) + "/" for prefix in (sys.prefix, sys.base_prefix)]
    in_environment = any(real.startswith(prefix) and prefix.startswith(owner + "/") for prefix in prefixes)
    if owner == roots[0] or in_environment or any(part in real[len(owner) :] for part in _INSTALLED):
        return path
    return roots[0] + real[len(owner) : -1]


def _turn_paths(roots: "list[str]") -> None:
    sys.path[:] = [_counterpart(path, roots) for path in sys.path]
    for name, module in list(sys.modules.items()):
        if name.startswith("__editable__"):  # setuptools
            packages, namespaces = getattr(module, "MAPPING", {}), getattr(module, "NAMESPACES", {})
            for package, path in packages.items():
                packages[package] = _counterpart(path, roots)
            for paths in namespaces.values():
                paths[:] = [_counterpart(path, roots) for path in paths]
    for finder in sys.meta_path:
        redirections = getattr(finder, "_redirections", {})  # hatch and pdm
        for package, path in redirections.items():
            redirections[package] = _counterpart(path, roots)


def _report_strays(roots: "list[str]") -> None:
    for module in list(sys.modules.values()):
        # Not by getattr, which would wake a lazy module.
        file = (
            object.__getattribute__(module, "__dict__").get("__file__") if type(module) is type(sys) else None
        )
        is_suspect = (
            isinstance(file, str) and "/site-packages/" not in file and file.startswith(tuple(roots[1:]))
        )
        if is_suspect and _counterpart(str(file), roots) != file and os.path.isdir(_FOLDER):
            with open(os.path.join(_FOLDER, STRAYS_FILE), "wb") as report:
                report.write(os.fsencode(str(file)))
            return


def _run_shadowed_hook() -> None:
    sys.path[:] = [path for path in sys.path if path != _FOLDER]
    own = sys.modules.pop("sitecustomize")
    try:
        __import__("sitecustomize")
    except ImportError:
        sys.modules["sitecustomize"] = own


if __name__ == "sitecustomize":
    with open(os.path.join(_FOLDER, CHECKOUTS_FILE), "rb") as _listing:
        _roots = os.fsdecode(_listing.read()).split("\0")
    _turn_paths(_roots)
    atexit.register(_report_strays, _roots)
    _run_shadowed_hook()
