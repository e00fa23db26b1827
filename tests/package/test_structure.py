"""The rules of docs/architecture.md."""

import ast
import re
import sys
from collections import Counter, defaultdict
from functools import cache
from graphlib import TopologicalSorter
from typing import get_type_hints

from board_mcp.board.cards.rows import FIELDS
from board_mcp.board.cards.shapes import CardView
from board_mcp.toolkit import manifest
from tests.support.needs import ROOT

# Each may import those after it.
LAYERS = ["crew", "connectors", "workspace", "board", "store", "toolkit"]
MAY_IMPORT = {"mcp": {"mcp", "toolkit"}, **{room: set(LAYERS[place:]) for place, room in enumerate(LAYERS)}}
# The same, with "." for the workspace's loose modules.
WORKSPACE_FOLDERS = [
    "tools",
    "landing",
    "worktrees",
    "git",
    "inbox",
    "gate",
    "proof",
    "inspection",
    "change",
    "plans",
    "checks",
    "install",
    "team",
    ".",
    "checkout",
]

PACKAGE = ROOT / "board_mcp"
MOST_LOOSE_MODULES = 16
# These write a store, or a board, whole.
WRITES_ANY_TABLE = ("store", "board/transfer")
WRITE = re.compile(
    r"""(?:INSERT INTO |UPDATE |DELETE FROM |db\.(?:insert|update|insert_many)\(\s*")([a-z_]+)\b"""
)


@cache
def modules():
    """Each module's source, by its dotted name."""
    return {
        ".".join(path.relative_to(ROOT).with_suffix("").parts): path.read_text()
        for path in PACKAGE.rglob("*.py")
    }


@cache
def nodes(module):
    return list(ast.walk(ast.parse(modules()[module])))


def imported_by(module):
    for node in nodes(module):
        if isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{name.name}" for name in node.names)
        elif isinstance(node, ast.Import):
            yield from (name.name for name in node.names)


def imports():
    return [(module.split(".")[1], name) for module in modules() for name in imported_by(module)]


def folder_of(module):
    return "/".join(module.split(".")[1:-1])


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


def test_every_link_to_a_heading_finds_it():
    for page in [*ROOT.glob("*.md"), *(ROOT / "docs").glob("*.md")]:
        for target, anchor in re.findall(r"\]\((?!\w+:)([^)#]*)#([^)]+)", page.read_text()):
            headings = re.findall(r"(?m)^#+ (.*)", (page.parent / (target or page.name)).read_text())
            anchors = [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]
            assert anchor in anchors, f"{page.name}: {target}#{anchor}"


def test_no_modules_import_each_other_in_a_circle():
    graph = {
        module: {name if name in modules() else name.rpartition(".")[0] for name in imported_by(module)}
        for module in modules()
    }
    assert len(list(TopologicalSorter(graph).static_order())) >= len(graph)  # a circle raises, and is named


def test_no_folder_has_many_loose_modules():
    sizes = Counter(folder_of(module) for module in modules() if not module.endswith("__init__"))
    del sizes["store/migrations"]  # it gains one with each format
    assert {folder: size for folder, size in sizes.items() if size > MOST_LOOSE_MODULES} == {}


def test_each_table_is_written_by_one_folder():
    writers = defaultdict(set)
    for module, source in modules().items():
        if not folder_of(module).startswith(WRITES_ANY_TABLE):
            for table in WRITE.findall(source):
                writers[table].add(folder_of(module))
    assert writers["cards"] == {"board/cards"}
    assert {table: folders for table, folders in writers.items() if len(folders) > 1} == {}


def test_only_their_owner_reads_claims():
    reads = re.compile(r"(FROM|JOIN) (claims)\b")
    readers = {folder_of(module) for module, source in modules().items() if reads.search(source)}
    assert {folder for folder in readers if not folder.startswith("store")} == {"board/claims"}


def test_closed_is_never_a_bare_number():
    bare = re.compile(r"\bclosed (\+ 0 )?(=|<>|IN) \(?[012]\b")
    found = [module for module, source in modules().items() if bare.search(source)]
    assert [module for module in found if ".migrations." not in module] == []


def offered_calls():
    """Each `next_call` that names its tool in the source: the module, the tool and the arguments' names."""
    for module in modules():
        for node in nodes(module):
            if isinstance(node, ast.Call) and ast.unparse(node.func).endswith("next_call"):
                named = node.args[0]
                for choice in (named.body, named.orelse) if isinstance(named, ast.IfExp) else (named,):
                    if isinstance(choice, ast.Constant):
                        yield module, choice.value, {keyword.arg for keyword in node.keywords}


def test_every_offered_call_fits_the_manifest():
    calls = list(offered_calls())
    assert len(calls) > 50
    for module, tool, names in calls:
        assert tool in manifest.toolset_of_tool(), module
        assert names - {None} <= manifest.entry(tool)["input"]["properties"].keys(), (module, tool)


def test_a_tool_that_a_policy_names_exists():
    entries = [*map(manifest.entry, manifest.toolset_of_tool()), *manifest.load("steps").values()]
    named = {manifest.policy_of(entry).get("on_plane") for entry in entries} - {None}
    assert named
    assert named <= manifest.toolset_of_tool().keys()


def test_every_operation_on_a_board_or_a_workspace_declares_its_answer():
    untyped = [
        node.name
        for module in modules()
        if module.split(".")[1] in ("board", "workspace", "crew")
        for node in nodes(module)
        if isinstance(node, ast.FunctionDef)
        and any(re.match(r"(tool|step|around)\(", ast.unparse(mark)) for mark in node.decorator_list)
        and re.search(r"\b(Json|Any)\b", ast.unparse(node.returns))
    ]
    assert untyped == []


def test_the_workspaces_folders_import_only_downwards():
    def place(name):
        parts = name.split(".")
        return WORKSPACE_FOLDERS.index(parts[2] if (PACKAGE / "workspace" / parts[2]).is_dir() else ".")

    upward = {
        (module, name)
        for module in modules()
        if module.startswith("board_mcp.workspace.")
        for name in imported_by(module)
        if name.startswith("board_mcp.workspace.") and place(name) < place(module)
    }
    assert upward == set()


def test_no_two_classes_have_one_name():
    names = Counter(
        node.name for module in modules() for node in nodes(module) if isinstance(node, ast.ClassDef)
    )
    assert [name for name, count in names.items() if count > 1 and not name.startswith("_")] == []


def test_a_cards_type_has_the_fields_that_it_shows():
    assert get_type_hints(CardView).keys() == FIELDS.keys()
