"""The archive's `__main__`. Python compiles it at every start, so it stays small."""

import os
import sys

BUILD = "filled in by build.py"


def state_folder(words: "list[str]") -> str:
    # The package cannot be imported yet, so --home is read here as well as in toolkit/settings.py.
    home = os.environ.get("BOARD_MCP_HOME") or "~/.board-mcp"
    for word, following in zip(words, [*words[1:], ""]):
        if word == "--home" or word.startswith("--home="):
            home = (following if word == "--home" else word[7:]) or home
    return os.path.abspath(os.path.expanduser(home))


def unpack(archive: str, home: str, target: str) -> None:
    import zipfile
    from pathlib import Path

    from _bootstrap import extract_site_packages

    os.makedirs(home, 0o700, exist_ok=True)
    with zipfile.ZipFile(archive) as bundle:
        extract_site_packages(bundle, Path(target))


def launch() -> int:
    archive = os.path.abspath(sys.path[0])
    words = sys.argv[1 : sys.argv.index("--")] if "--" in sys.argv else sys.argv[1:]
    home = state_folder(words)
    target = f"{home}/builds/{BUILD}"
    # The gate's runner may be sandboxed, and promises to write only to its ticket's folder.
    sys.dont_write_bytecode = words[:2] == ["validation", "run"]
    if not os.path.isdir(target):
        try:
            if sys.dont_write_bytecode:
                raise PermissionError
            unpack(archive, home, target)
        except OSError:
            target = archive
    sys.path[0] = target + "/site-packages"

    from board_mcp.entry import main

    return main(archive)


if __name__ == "__main__":
    sys.exit(launch())
