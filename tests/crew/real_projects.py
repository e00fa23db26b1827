"""A uv and an npm project, and what a model ordinarily does in each. See real_clients.py."""

import json
import subprocess
from typing import NamedTuple

from tests.support.repos import Repo

PYPROJECT = """\
[project]
name = "shop"
version = "1.0"
requires-python = ">=3.9"
dependencies = [DEPENDENCIES]

[dependency-groups]
dev = ["pytest", "ruff"]

[tool.pytest.ini_options]
pythonpath = ["."]
"""
PACKAGE = {
    "name": "shop",
    "type": "module",
    "scripts": {"test": "vitest run --testTimeout 0", "format": "prettier --write cart.js"},
    "devDependencies": {"vitest": "^2", "prettier": "^3"},
}
# Each opens a port, and takes its time only in the card's worktree.
PYTHON_TEST = """\
import os, socket, time
import six

def test_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        socket.create_connection(server.getsockname()).close()
    time.sleep(SECONDS if "api.worktrees" in os.getcwd() else 0)
    assert six.PY3 == PASSES
"""
NODE_TEST = """\
import net from "node:net";
import ms from "ms";
import { expect, test } from "vitest";

test("port", async () => {
  const server = net.createServer();
  await new Promise((done) => server.listen(0, "127.0.0.1", done));
  await new Promise((done) => setTimeout(done, process.cwd().includes("api.worktrees") ? SECONDS * 1000 : 0));
  server.close();
  expect(ms("1s") === 1000).toBe("PASSES" === "True");
});
"""


class Row(NamedTuple):
    call: tuple
    shows: str = ""  # in its result, if it worked
    exists: str = ""  # a file afterwards
    is_gone: str = ""
    needs: str = ""  # where it is not to work everywhere: never, no sandbox, network or fetching


def shell(line, shows="", **facts):
    return Row(("shell", {"line": line}), shows, **facts)


def write(name, text, **facts):
    return Row(("write", {"name": name, "text": text}), exists=name, **facts)


def run(folder, line):
    subprocess.run(line, shell=True, cwd=folder, check=True, stdout=subprocess.DEVNULL)


def make_uv(folder):
    repo = Repo.empty(folder).write(".gitignore", ".venv\n__pycache__\n").write("cart.py", "TOTAL=1\n")
    repo.write("tests/test_cart.py", "import cart\n\ndef test_total():\n    assert cart.TOTAL == 1\n")
    for dependencies in ('"six"', ""):  # the first fills the cache
        repo.write("pyproject.toml", PYPROJECT.replace("DEPENDENCIES", dependencies))
        run(folder, "uv sync -q")
    return with_files_to_move(repo)


def make_npm(folder):
    repo = Repo.empty(folder).write(".gitignore", "node_modules\n").write("cart.js", "export const total=1\n")
    test = 'import { total } from "./cart.js";\ntest("total", () => {\n  expect(total).toBe(1);\n});\n'
    repo.write("cart.test.js", f'import {{ expect, test }} from "vitest";\n{test}')
    for dependencies in ({"ms": "^2"}, {}):
        repo.write("package.json", json.dumps({**PACKAGE, "dependencies": dependencies}, indent=2) + "\n")
        run(folder, "npm install --no-audit")
    return with_files_to_move(repo)


def with_files_to_move(repo):
    for name in "abcde":
        repo.write(f"{name}.txt", f"{name} marks the spot\n")
    return repo.commit("Begin")


def plain_rows(root, outside):
    return [
        shell("ls", "a.txt"),
        shell("grep marks a.txt", "the spot"),
        shell("cat b.txt | tail -1", "the spot"),
        shell(f"cd {root} && git log --oneline", "Begin"),
        shell("mkdir notes", exists="notes"),
        shell("mv a.txt notes/a.txt", exists="notes/a.txt"),
        shell("rm b.txt", is_gone="b.txt"),
        shell("chmod +x e.txt && ls -l e.txt", "rwx"),
        shell("git mv c.txt moved.txt", exists="moved.txt"),
        shell("git rm d.txt", is_gone="d.txt"),
        shell("git restore e.txt && ls -l e.txt", "-rw-"),
        shell("git stash", "Saved working", needs="never"),
        shell("uniq e.txt", "the spot", needs="never"),  # the user's own denial
        shell(f"touch {outside}/touched", exists=f"{outside}/touched", needs="never"),
    ]


def uv_rows(root, outside, url):
    one = "tests/test_cart.py::test_total"
    spellings = (
        ".venv/bin/python -m pytest",
        ".venv/bin/pytest",
        f"{root}/.venv/bin/python -m pytest",
        "uv run pytest",
    )
    edit = "p = 'pyproject.toml'\nt = open(p).read()\nopen(p, 'w').write(t.replace('[]', '[\"six\"]'))\nprint(6 * 7)\n"
    return [
        *(shell(f"{spelling} -q {one}", "1 passed") for spelling in spellings),
        shell(".venv/bin/python -m pytest -q | tail -3", "1 passed"),
        shell(f"cd {root} && .venv/bin/python -m pytest -q", "1 passed"),
        shell("pytest -q", "1 passed"),
        shell("python3 -m pytest -q", "1 passed"),
        shell('python -c "print(6 * 7)"', "42"),
        shell(".venv/bin/ruff format cart.py", "1 file reformatted"),
        shell(
            f"python -c \"open('{outside}/written', 'w')\"", exists=f"{outside}/written", needs="no sandbox"
        ),
        shell(
            f"python -c \"import urllib.request as r; r.urlopen('{url}/reached')\"",
            "Error 404",
            needs="network",
        ),
        shell("uv add --dev ruff", "Resolved", needs="fetching"),
        write("scratch.py", edit),
        shell(".venv/bin/python scratch.py", "42"),
        shell("rm scratch.py", is_gone="scratch.py"),
    ]


def npm_rows(root, outside, url):
    edit = (
        'import fs from "fs";\nconst p = JSON.parse(fs.readFileSync("package.json"));\np.dependencies = { ms: "^2" };\n'
        'fs.writeFileSync("package.json", JSON.stringify(p, null, 2) + "\\n");\nconsole.log(6 * 7);\n'
    )
    return [
        shell("npm run test -- cart.test.js", "1 passed"),
        shell("npm test -- cart.test.js", "1 passed"),
        shell("npx vitest run cart.test.js | tail", "1 passed"),
        shell("npx prettier cart.js", "total = 1"),
        shell("npm run format && cat cart.js", "total = 1"),
        shell('node -e "console.log(6 * 7)"', "42"),
        shell(
            f"node -e \"fs.writeFileSync('{outside}/written', '')\"",
            exists=f"{outside}/written",
            needs="no sandbox",
        ),
        shell(
            f"node -e \"http.get('{url}/reached', (r) => {{ console.log(r.statusMessage); r.destroy() }})\"",
            "Not Found",
            needs="network",
        ),
        shell("npm install --no-audit -D prettier", "up to date", needs="fetching"),
        write("scratch.js", edit),
        shell("node scratch.js", "42"),
        shell("rm scratch.js", is_gone="scratch.js"),
    ]


class Project(NamedTuple):
    make: object
    rows: object
    test_file: str
    test: str
    package: str
    lock_file: str

    def writing_test(self, seconds, passes):
        return write(
            self.test_file, self.test.replace("SECONDS", str(seconds)).replace("PASSES", str(passes))
        )


PROJECTS = {
    "uv": Project(make_uv, uv_rows, "tests/test_port.py", PYTHON_TEST, "six", "uv.lock"),
    "npm": Project(make_npm, npm_rows, "port.test.js", NODE_TEST, "ms", "package-lock.json"),
}
