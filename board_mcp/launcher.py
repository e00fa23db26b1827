"""The archive's `__main__`. Python compiles it at every start, so it only finds and runs toolkit/loading.py."""

import os
import sys
from importlib.machinery import SourceFileLoader

BUILD = "filled in by build.py"
LOADING = "site-packages/board_mcp/toolkit/loading.py"


def launch() -> int:
    # The package cannot be imported yet, so --home is read here as well as in toolkit/settings.py.
    words = sys.argv[1 : sys.argv.index("--")] if "--" in sys.argv else sys.argv[1:]
    home = os.environ.get("BOARD_MCP_HOME") or "~/.board-mcp"
    for word, following in zip(words, [*words[1:], ""]):
        if word == "--home" or word.startswith("--home="):
            home = (following if word == "--home" else word[7:]) or home
    folder = f"{os.path.abspath(os.path.expanduser(home))}/builds/{BUILD}"

    # The gate's runner may be sandboxed, and promises to write only to its ticket's folder.
    sys.dont_write_bytecode = words[:2] == ["validation", "run"]
    zipped = sys.modules["__main__"].__loader__
    source = zipped.get_data(LOADING)  # type: ignore[union-attr]
    unpacked = SourceFileLoader("loading", f"{folder}/{LOADING}")
    try:
        code = unpacked.get_data(unpacked.path) == source and unpacked.get_code("loading")
    except (OSError, EOFError, ValueError, TypeError):
        code = None
    loading = {"__name__": "loading"}
    exec(code or compile(source, unpacked.path, "exec"), loading)
    return loading["start"](zipped, folder, not code)  # type: ignore[operator,no-any-return]


if __name__ == "__main__":
    sys.exit(launch())
