import json
import os

import anyio
import pytest
from mcp import Client, StdioServerParameters

from tests.support.agents import REPORT, run_line


@pytest.mark.parametrize(
    ("mode", "revision", "structured"),
    [
        ("auto", "2026-07-28", "auto"),
        ("legacy", "2025-11-25", "always"),
        ("2026-07-28", "2026-07-28", "always"),
    ],
)
def test_the_whole_loop(program, repo, mode, revision, structured):
    arguments = [*program[1:], "--structured", structured]
    server = StdioServerParameters(command=program[0], args=arguments, cwd=str(repo), env=dict(os.environ))

    async def work():
        async with Client(server, mode=mode) as client:

            async def call(tool, **arguments):
                result = await client.call_tool(tool, arguments)
                answer = json.loads(result.content[0].text)
                assert result.is_error == ("code" in answer)
                assert result.structured_content == (None if result.is_error else answer)
                return answer

            async def run_checks(card):
                for line in (await call("validate", card=card))["commands"]:
                    assert run_line(line, repo).returncode == 0

            assert client.protocol_version == revision
            assert "get_next_task" in [tool.name for tool in (await client.list_tools()).tools]
            cards = [
                {"title": "Second", "dependsOn": ["first"], "priority": "urgent"},
                {"ref": "first", "title": "First"},
            ]
            second, first = (card["key"] for card in (await call("create_cards_bulk", cards=cards))["cards"])
            assert (await call("get_next_task"))["card"]["key"] == first
            repo.edit()
            assert (await call("complete_card", card=first, **REPORT))["code"] == "VALIDATION_REQUIRED"
            await run_checks(first)
            repo.edit()
            assert (await call("complete_card", card=first, **REPORT))["paths"] == ["app.py"]
            await run_checks(first)
            assert (await call("complete_card", card=first, **REPORT))["unblocked"] == [
                {"key": second, "title": "Second"}
            ]
            assert (await call("get_next_task"))["card"]["key"] == second
            for tool in ("board_status", "list_columns", "search_cards", "my_work", "find_tools"):
                assert "code" not in await call(tool)

    anyio.run(work)
