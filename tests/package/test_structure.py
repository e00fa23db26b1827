import ast
import re
import sys

from tests.support.needs import ROOT

# Each may import those after it.
LAYERS = ["connectors", "workspace", "board", "store", "toolkit"]
MAY_IMPORT = {"mcp": {"mcp", "toolkit"}, **{room: set(LAYERS[place:]) for place, room in enumerate(LAYERS)}}


def imports():
    for path in (ROOT / "board_mcp").rglob("*.py"):
        room = path.relative_to(ROOT / "board_mcp").parts[0]
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.ImportFrom):
                yield from ((room, f"{node.module}.{name.name}") for name in node.names)
            elif isinstance(node, ast.Import):
                yield from ((room, name.name) for name in node.names)


def test_rooms_import_only_downwards():
    upward = {
        (room, name)
        for room, name in imports()
        if room in MAY_IMPORT and name.startswith("board_mcp.") and name.split(".")[1] not in MAY_IMPORT[room]
    }
    assert upward == set()


def test_nothing_but_the_standard_library_is_imported():
    outside = {name.split(".")[0] for _, name in imports()} - sys.stdlib_module_names
    assert outside == {"board_mcp", "_bootstrap", "typing_extensions"}  # the last for the type checker alone


def test_every_page_is_in_the_readme_and_every_link_leads_somewhere():
    for page in [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]:
        assert page.name == "README.md" or f"docs/{page.name}" in (ROOT / "README.md").read_text()
        for target in re.findall(r"\]\((?!\w+:|#)([^)#]+)", page.read_text()):
            assert (page.parent / target).exists(), f"{page.name}: {target}"
