import os
import time
from pathlib import Path

from tests.support.repos import Repo


def test_a_worktrees_own_ignored_files_are_kept_and_what_can_be_made_again_is_not(project, repo):
    repo.write(".gitignore", ".env*\n*.db\nvendor/\nnode_modules/\nreport\nmade\n")
    repo.write(".worktreeinclude", ".env*\n").write(".env", "A=1\n").write(".env.local", "B=1\n")
    project.configure(setup="echo same > made", validate="date +%N > report")
    key, worktree = project.done({"new.txt": "new\n"})
    worktree.write(".env.local", "B=2\n").write("dev.db", "rows").write("node_modules/a/index.js", "")
    Repo.empty(worktree.root / "vendor/lib").write("patch", "mine").commit()
    kept = project.land(key)["kept"]
    assert kept["files"] == [".env.local", "dev.db", "vendor/lib"]
    assert Path(kept["folder"], "dev.db").read_text() == "rows"
    assert Repo(Path(kept["folder"], "vendor/lib")).git("show", "HEAD:patch") == "mine"
    assert not worktree.root.exists()


def test_kept_files_go_after_30_days(project, state):
    old = Repo(state / "kept/old").write("notes", "x")
    os.utime(old, (0, time.time() - 31 * 86_400))
    project.land(project.done({"new.txt": "new\n"})[0])
    assert not old.root.exists()
