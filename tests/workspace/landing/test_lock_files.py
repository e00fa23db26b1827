"""With the real npm, on packages in the project's own folders, so that no registry is needed."""

import json
import shutil
import subprocess

import pytest

from tests.support.needs import require


def manifest(*names):
    """With room between them, so that two cards can each add one."""
    lines = "".join(f'"{name}": "file:{name}",\n\n\n\n' if name in names else "\n\n\n\n" for name in "abc")
    return f'{{"name": "api", "dependencies": {{\n{lines}"z": "file:z"}}}}\n'


def lock(checkout):
    subprocess.run(
        ["npm", "install", "--package-lock-only", "--offline", "--no-audit"],
        cwd=checkout,
        check=True,
        capture_output=True,
    )


@pytest.fixture
def adding(project, repo):
    require(shutil.which("npm"), "npm")
    for name in "abcz":
        repo.write(f"{name}/package.json", json.dumps({"name": name, "version": "1.0.0"}))
    lock(repo.write("package.json", manifest()))
    project.configure(setup=[])

    def card(text):
        key, worktree = project.start()
        lock(worktree.write("package.json", text))
        project.finish(key)
        return key, worktree

    return card


def test_a_lock_file_is_made_again_once_its_manifest_is_merged(project, repo, adding):
    keys = [adding(manifest(name))[0] for name in "ac"]
    project.land_together(*keys)
    locked = json.loads(repo.git("show", "main:package-lock.json"))
    assert locked["packages"][""]["dependencies"].keys() == {"a", "c", "z"}
    assert project.runs() == 1


def test_with_a_conflict_in_the_manifest_the_agent_gets_the_targets_lock_file(project, repo, adding):
    first, _ = adding(manifest("a"))
    second, worktree = adding(manifest("a").replace('"a": "file:a"', '"b": "file:b"'))
    project.land(first)
    assert "set_up_worktree" in project.refused("LANDING_CONFLICT", second)["message"]
    assert (worktree.root / "package-lock.json").read_text() == (repo.root / "package-lock.json").read_text()


def test_a_change_of_the_lock_file_alone_is_never_dropped(project, repo):
    repo.write("uv.lock", project.notes()).commit()
    project.configure(setup=[])
    key, _ = project.done({"uv.lock": project.notes(line_1="upgraded")})
    repo.write("uv.lock", project.notes(line_20="added")).commit()
    assert "Make this card's change to it again" in project.refused("LANDING_CONFLICT", key)["message"]
