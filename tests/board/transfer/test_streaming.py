"""Whatever is exported can be imported, in memory that does not grow with attachments."""

import filecmp
import os
import tracemalloc

import pytest

from board_mcp.board.transfer import parts
from tests.support.engines import database_for
from tests.support.team import Team

FILES, FILE_BYTES = 40, 100_000


@pytest.fixture
def source(desk, monkeypatch):
    monkeypatch.setattr(parts, "PART_BYTES", 50_000)
    key = desk.agent.add()
    for number in range(FILES):
        (desk.folder / "file.bin").write_bytes(os.urandom(FILE_BYTES if number % 10 else number))
        desk.agent("add_attachment", card=key, path="file.bin", name=f"f{number}")
    desk.agent("add_attachment", card=key, url="https://example.com")
    desk.agent("delete_card", card=key)
    desk("export", "--output", desk.root / "first.jsonl")
    return desk


def peak_of(run, *words):
    tracemalloc.start()
    try:
        run(*words)
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def test_attachments_are_never_all_in_memory(source, new_desk):
    target, first, second = new_desk(), source.root / "first.jsonl", source.root / "second.jsonl"
    target("import", first, "--dry-run")  # so that imports of modules are not counted
    assert peak_of(target, "import", first) < FILES * FILE_BYTES / 2
    assert peak_of(target, "export", "--output", second) < FILES * FILE_BYTES / 2
    assert filecmp.cmp(first, second, shallow=False)


@pytest.mark.parametrize("engine", ["sqlite", "postgres"])
def test_an_export_larger_than_a_request_reaches_a_server(
    source, new_desk, engine, request, tmp_path, monkeypatch
):
    monkeypatch.setattr("board_mcp.workspace.team.remote.BULK_BYTES", 1_000_000)
    first, second = source.root / "first.jsonl", source.root / "second.jsonl"
    with Team(tmp_path / "team", database=database_for(engine, request)) as team:
        monkeypatch.setenv("BOARD_MCP_API_URL", team.url)
        monkeypatch.setenv("BOARD_MCP_API_KEY", team.add_user("olga"))
        remote = new_desk()
        remote.refused("FILE_INVALID", "import", remote.file(first.read_bytes()[:-5]), "--board", "api")
        assert remote("import", first, "--board", "api")["createdBoard"]
        remote("export", "--board", "api", "--output", second)
        assert team.sql("SELECT COUNT(*) FROM uploads") == [(0,)]
    assert filecmp.cmp(first, second, shallow=False)
