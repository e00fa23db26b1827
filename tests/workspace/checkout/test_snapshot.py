import os
import random
import shutil
import subprocess

import pytest

from board_mcp.workspace.checkout.changes import changes_since
from board_mcp.workspace.checkout.snapshot import Snapshot
from tests.support.repos import Repo

NAMES = [
    "a",
    "a.b",
    "d",
    "d/x",
    "d/e/y",
    "d-e",
    'sp ace"\\\n\t',
    "ação",
    os.fsdecode(b"latin\xe9"),
    "x.log",
    "crlf.txt",
]


def fingerprint(repo):
    return Snapshot(str(repo)).fingerprint


def tree_by_git(repo, copy):
    """What git itself would commit, worked out on a copy with a fresh index."""
    shutil.rmtree(copy, ignore_errors=True)
    subprocess.run(["cp", "-a", repo, copy], check=True)
    other = Repo(copy)
    other.git("update-index", "-z", "--index-info", input=other.git("ls-files", "--stage", "-z"))
    other.git("add", "--all")
    return other.git("write-tree")


def clear(repo, name):
    for path in [repo.root / name, *(repo.root / name).parents][: name.count("/") + 1][::-1]:
        if path.is_symlink() or path.is_file():
            path.unlink()
    shutil.rmtree(repo.root / name, ignore_errors=True)
    (repo.root / name).parent.mkdir(parents=True, exist_ok=True)
    return repo.root / name


def act_at_random(repo, chance):
    name = chance.choice(NAMES)
    path, action = (
        repo.root / name,
        chance.choice(["write"] * 4 + ["delete", "link", "chmod", "git", "git", "commit"]),
    )
    if action == "write":
        clear(repo, name).write_bytes(chance.choice([b"one\r\n", b"two\r\n", b"one\n"]))
    elif action == "delete":
        clear(repo, name)
    elif action == "link":
        clear(repo, name).symlink_to(chance.choice(["nowhere", "elsewhere"]))
    elif action == "chmod" and path.is_file():
        path.chmod(chance.choice([0o644, 0o755]))
    elif action == "git":
        words = chance.choice(
            [
                "add -f",
                "add -N",
                "rm -f --cached",
                "update-index --assume-unchanged",
                "update-index --skip-worktree",
            ]
        )
        subprocess.run(
            ["git", "--literal-pathspecs", *words.split(), "--", name], cwd=repo, capture_output=True
        )
    elif action == "commit":
        subprocess.run("git add --all; git commit -m x", shell=True, cwd=repo, capture_output=True)


@pytest.mark.parametrize("seed", range(6))
def test_fingerprints_are_equal_exactly_when_gits_trees_are(tmp_path, seed):
    chance = random.Random(seed)
    repo = Repo.empty(tmp_path / "repo", f"--object-format={'sha256' if seed == 5 else 'sha1'}")
    repo.write(".gitignore", "*.log\n").write(".gitattributes", "*.txt text\n")
    seen, earlier = set(), None
    for _ in range(40):
        act_at_random(repo, chance)
        snapshot, tree = Snapshot(str(repo)), tree_by_git(repo, tmp_path / "copy")
        seen.add((snapshot.fingerprint, tree))
        assert fingerprint(Repo(tmp_path / "copy")) == snapshot.fingerprint
        listing = set(Repo(tmp_path / "copy").git("ls-tree", "-r", "-z", tree).split("\0"))
        if earlier:
            differing = {
                os.fsencode(line.partition("\t")[2]).decode(errors="backslashreplace")
                for line in listing ^ earlier[1]
            }
            assert set(changes_since(earlier[0], snapshot)) == differing
        earlier = (snapshot.code(), listing) if not earlier or chance.random() < 0.3 else earlier
    assert len(seen) == len({pair[0] for pair in seen}) == len({pair[1] for pair in seen}) > 10


def test_it_writes_nothing_to_the_repository(repo):
    repo.edit().write("new", "")
    os.utime(repo.root / "test_app.py", (1, 1))

    def files():
        return {path: (path.stat().st_mtime_ns, path.stat().st_ctime_ns) for path in repo.root.rglob("*")}

    before = files()
    changes_since({"fingerprint": "", "commit": "", "differences": {}}, Snapshot(str(repo)))
    assert files() == before


@pytest.mark.parametrize("flag", ["--assume-unchanged", "--skip-worktree"])
def test_it_is_not_fooled_by_index_flags(repo, flag):
    before = fingerprint(repo)
    repo.git("update-index", flag, "app.py")
    assert fingerprint(repo) == before != fingerprint(repo.edit())


def test_a_sparse_checkout_is_not_a_deletion(repo):
    before = fingerprint(repo.write("far/away.py", "").commit())
    repo.git("sparse-checkout", "set", "near")
    assert not (repo.root / "far").exists() and fingerprint(repo) == before


def test_modes_are_ignored_where_git_ignores_them(repo):
    repo.git("config", "core.fileMode", "false")
    before = fingerprint(repo.write("new", ""))
    for name in ("app.py", "new"):
        (repo.root / name).chmod(0o755)
    assert fingerprint(repo) == before == fingerprint(repo.commit())


def test_a_conflict_counts_as_the_file_on_disk(repo):
    repo.git("checkout", "-b", "other")
    repo.write("app.py", "other\n").commit().git("checkout", "main")
    before = fingerprint(repo.write("app.py", "ours\n").commit())
    assert subprocess.run(["git", "merge", "other"], cwd=repo, capture_output=True).returncode
    assert fingerprint(repo) != before == fingerprint(repo.write("app.py", "ours\n"))


def test_a_submodule_counts_by_its_content(repo, tmp_path):
    repo.git("submodule", "add", Repo.with_tests(tmp_path / "library"), "lib")
    clean, library = Snapshot(str(repo.commit())), Repo(repo.root / "lib")
    assert clean.code()["differences"] == {}
    library.write("__pycache__/x.pyc", "")
    assert fingerprint(repo) == clean.fingerprint
    shutil.rmtree(library.root / "__pycache__")
    library.edit()
    edited = Snapshot(str(repo))
    assert list(changes_since(clean.code(), edited)) == ["lib"]
    library.commit()
    assert fingerprint(repo) == edited.fingerprint == fingerprint(repo.commit())


def test_a_nested_worktree_is_left_out(repo):
    before = fingerprint(repo)
    repo.add_worktree(repo.root / ".worktrees/side").edit()
    assert fingerprint(repo) == before == fingerprint(repo.commit())


def test_variables_of_a_git_hook_do_not_redirect_it(repo, tmp_path, monkeypatch):
    before = fingerprint(repo)
    monkeypatch.setenv("GIT_DIR", str(Repo.empty(tmp_path / "other").root / ".git"))
    monkeypatch.setenv("GIT_WORK_TREE", str(tmp_path / "other"))
    assert fingerprint(repo) == before
