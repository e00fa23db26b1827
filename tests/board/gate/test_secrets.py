"""What a check prints, and what an agent pastes as evidence, is stored without secrets."""

import json
import sqlite3
import zipfile
from contextlib import closing

import pytest

from board_mcp.board.transfer.exporting import export_rows
from board_mcp.store.migrations import safety
from board_mcp.store.sqlite import SqliteStore
from tests.support.agents import run_line
from tests.support.both import tracker  # noqa: F401
from tests.support.needs import ROOT

LOG = "cannot connect to postgres://app:S3CRET@db/x with ghp_S3CRET0123456789abcdef"


def test_no_secret_of_a_check_or_of_evidence_is_stored(agent, repo, monkeypatch, tracker, state):  # noqa: F811
    monkeypatch.setenv("DEPLOY_TOKEN", "plainS3CRET")
    repo.write("noisy.sh", f'echo "{LOG} $DEPLOY_TOKEN"; test -e mended')
    repo.write("board-mcp.config.json", json.dumps({"validate": "sh noisy.sh --password S3CRET"}))
    repo.commit()
    key = agent.claimed()
    assert run_line(agent("validate", card=key)["commands"][0], repo).returncode == 1
    agent.attempt("complete_card", {"card": key, "report": "x", "verification": {"method": "unverified"}})
    repo.write("mended", "")
    agent.pass_checks(key)
    agent.complete(key, verification={"method": "measured", "evidence": f"{LOG} plainS3CRET"})
    agent("amend_execution_report", card=key, text="More", method="measured", evidence=LOG)
    exported = "".join(agent.step(export_rows)["parts"])
    assert "cannot connect to postgres://app:[scrubbed]@db/x" in exported
    assert "S3CRET" not in exported

    # As 0.1.0 stored it
    store = tracker.store if tracker else agent.app.store
    with store.transaction(write=True) as db:
        db.execute("UPDATE validation_runs SET run = REPLACE(run, '[scrubbed]@', 'S3CRET@')")
        db.execute("UPDATE completions SET record = REPLACE(record, '[scrubbed]@', 'S3CRET@')")
        safety.scrub_logs(db)
    assert "".join(agent.step(export_rows)["parts"]) == exported


@pytest.mark.embedded_only
def test_opening_a_store_of_format_6_leaves_no_logged_secret_in_its_file(tmp_path):
    zipfile.ZipFile(ROOT / "tests/formats/6.zip").extractall(tmp_path)
    path = tmp_path / "state/boards.db"
    with closing(sqlite3.connect(path)) as db, db:
        db.execute("UPDATE validation_runs SET run = json_set(run, '$.log', ?)", [LOG * 200])
    assert b"S3CRET" in path.read_bytes()
    with closing(SqliteStore(str(path))) as store, store.transaction(write=False) as db:
        assert "cannot connect" in db.value("SELECT run FROM validation_runs")
    assert b"S3CRET" not in path.read_bytes()
