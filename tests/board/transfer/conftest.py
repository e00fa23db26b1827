import io
import json
import sqlite3
from contextlib import ExitStack, closing, redirect_stdout
from itertools import count

import pytest

from board_mcp.cli.main import run_command
from board_mcp.toolkit.settings import Settings
from board_mcp.toolkit.system import installation
from tests.support.agents import Agent


class Desk:
    """A state folder and a project, with an agent and the command line, both in this process."""

    def __init__(self, root, project="api", **options):
        self.root, self.folder, self.home = root, root / project, root / "state"
        self.folder.mkdir(parents=True, exist_ok=True)
        self.options = {"home": str(self.home), **options}
        self.store = self.home / "boards.db"
        self.agent = Agent(self.folder, resident=False, **self.options)

    def run(self, *words):
        installation.locate(None, str(self.home))
        with redirect_stdout(io.StringIO(newline="")) as shown:
            status = run_command(
                Settings({"workspace": str(self.folder), **self.options}), list(map(str, words))
            )
        return status, shown.getvalue()

    def text(self, *words):
        status, shown = self.run(*words)
        assert status == 0, shown
        return shown

    def __call__(self, *words):
        return json.loads(self.text("--json", *words))

    def refused(self, code, *words):
        status, shown = self.run("--json", *words)
        assert status != 0 and json.loads(shown)["code"] == code, shown
        return json.loads(shown)

    def file(self, content, name="cards.csv"):
        text = content if isinstance(content, (str, bytes)) else json.dumps(content)
        (self.root / name).parent.mkdir(parents=True, exist_ok=True)
        (self.root / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return self.root / name

    def bring(self, content, *options, name="cards.csv"):
        return self("import", self.file(content, name), *options)

    def export(self, *options):
        return self.text("export", *options)

    def card(self, number):
        return self.agent("get_card", card=str(number), verbosity="detailed")

    def cards(self):
        """By their original id or, without one, their title."""
        found = [self.card(key) for key in sorted(self.agent.keys())]
        return {card.get("origin", {}).get("id", card["title"]): card for card in found}

    def sql(self, query, *parameters):
        with closing(sqlite3.connect(self.store)) as db, db:
            return db.execute(query, parameters).fetchall()


def lost(report):
    """Each kind of loss by the first words of its name."""

    def items(beginning):
        return [
            item
            for loss in report["notCarried"]
            if loss["what"].startswith(beginning)
            for item in loss["items"]
        ]

    return items


@pytest.fixture
def new_desk(tmp_path):
    numbers = count()
    with ExitStack() as stack:

        def make(project="api", **options):
            made = Desk(tmp_path / f"desk{next(numbers)}", project, **options)
            stack.enter_context(made.agent)
            return made

        yield make


@pytest.fixture
def desk(new_desk):
    return new_desk()
