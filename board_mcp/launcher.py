"""The archive's `__main__`. Python compiles it at every start, so it only finds and runs toolkit/system/loading.py."""

import os
import sys
from importlib.machinery import SourceFileLoader

BUILD = "filled in by build.py"

# As in __init__.py, which cannot be imported yet.
if sys.version_info < (3, 9) or sys.platform == "win32":
    sys.exit("board-mcp needs Python 3.9 or later, on Linux, macOS or, under Windows, WSL.")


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
    source = zipped.get_data("_loading.py")  # type: ignore[union-attr]
    unpacked = SourceFileLoader("loading", f"{folder}/site-packages/board_mcp/toolkit/system/loading.py")
    try:
        code = unpacked.get_data(unpacked.path) == source and unpacked.get_code("loading")
    except (OSError, EOFError, ValueError, TypeError):
        code = None
    loading = {"__name__": "loading"}
    exec(code or compile(source, unpacked.path, "exec"), loading)
    with loading["Build"](zipped, folder) as build:  # type: ignore[operator]
        del sys.path[0]
        if not code:
            __import__("board_mcp.toolkit.system.loading")  # which mends it for the next start

        from board_mcp.entry import main

        return main(build.archive)


if __name__ == "__main__":
    sys.exit(launch())
