"""In each case the worktree's code is broken and the main checkout's is sound, so a pass would be false."""

import json
import os
import shutil
import subprocess
import sys
import venv

import pytest

from tests.support.checks import check_in
from tests.support.repos import Repo

IMPORTS = "import shop; print(shop.WHERE)"
FINDER = """\
import importlib.util, sys
{table} = {{"shop": "{main}/src/shop"}}
class Finder:
    def find_spec(name, *rest):
        if name in {table}:
            return importlib.util.spec_from_file_location(name, {table}[name] + "/__init__.py")
sys.meta_path.append(Finder)
"""


@pytest.fixture
def main(tmp_path):
    repo = Repo.empty(tmp_path / "shop").write(".gitignore", ".venv\nnode_modules\ntarget\n.trees\ngo.work\n")
    return repo.write("src/shop/__init__.py", "WHERE = 'main'\n").write("src/helper.py", "").commit()


def side_of(main, place="../side"):
    side = main.add_worktree(os.path.normpath(main.root / place))
    return side.write("src/shop/__init__.py", "WHERE = 'side'\n")


def install(main, files):
    venv.create(main.root / ".venv", symlinks=True)
    packages = Repo(next(main.root.glob(".venv/lib/*/site-packages")))
    for name, text in files.items():
        packages.write(name, text)


@pytest.mark.parametrize("place", ["../side", ".trees/side"])
@pytest.mark.parametrize("kind", ["path", "finder", "copy"])
def test_the_main_checkouts_environment_tests_the_worktrees_code(main, kind, place):
    installs = {
        "path": {"__editable__.shop.pth": f"{main}/src\n"},
        "finder": {
            "__editable__.shop.pth": "import __editable___shop_finder\n",
            "__editable___shop_finder.py": FINDER.format(table="MAPPING", main=main),
        },
        "copy": {
            "shop/__init__.py": "WHERE = 'main'\n",
            "shop-1.dist-info/direct_url.json": json.dumps({"url": f"file://{main}", "dir_info": {}}),
        },
    }
    install(main, installs[kind])
    assert check_in(side_of(main, place), f"{main}/.venv/bin/python", "-c", IMPORTS).log == "side\n"


def test_a_module_that_the_worktree_deleted_is_not_found_in_the_main_checkout(main):
    install(main, {"shop.pth": f"{main}/src\n"})
    side = side_of(main)
    (side.root / "src/helper.py").unlink()
    assert "ModuleNotFoundError" in check_in(side, f"{main}/.venv/bin/python", "-c", "import helper").log


def test_a_copied_environments_script_tests_the_worktrees_code(main):
    install(main, {"shop.pth": f"{main}/src\n"})
    main.write(".venv/bin/tester", f"#!{main}/.venv/bin/python\n{IMPORTS}\n")
    (main.root / ".venv/bin/tester").chmod(0o755)
    side = side_of(main)
    assert check_in(side, "tester").log == "side\n"  # borrowed
    shutil.copytree(main.root / ".venv", side.root / ".venv", symlinks=True)
    assert check_in(side, ".venv/bin/tester").log == "side\n"


def test_the_main_checkout_and_another_clone_test_their_own_code_too(main, tmp_path):
    install(main, {"shop.pth": f"{side_of(main)}/src\n"})
    assert check_in(main, ".venv/bin/python", "-c", IMPORTS).log == "main\n"
    clone = main.clone_to(tmp_path / "clone").write("src/shop/__init__.py", "WHERE = 'clone'\n")
    checked = check_in(clone, f"{main}/.venv/bin/python", "-c", IMPORTS, clones=[str(tmp_path / "side")])
    assert checked.log == "clone\n"


def test_an_install_that_cannot_be_turned_is_refused_though_the_check_passed(main):
    install(main, {"shop.pth": "import odd\n", "odd.py": FINDER.format(table="PLACES", main=main)})
    checked = check_in(side_of(main), f"{main}/.venv/bin/python", "-c", IMPORTS)
    assert checked.result["exitCode"] == 1
    assert checked.refusal.code == "OTHER_CHECKOUT"
    assert f"{main}/src/shop/__init__.py" in checked.refusal.message


def test_the_projects_own_sitecustomize_still_runs(main, monkeypatch):
    side = side_of(main).write("hooks/sitecustomize.py", "print('own hook')")
    monkeypatch.setenv("PYTHONPATH", f"{side}/hooks:{main}/src")
    assert check_in(side, sys.executable, "-c", IMPORTS).log == "own hook\nside\n"


@pytest.fixture
def monorepo(main):
    main.write("package.json", '{"workspaces": ["libs/*"]}').write(
        "libs/a/package.json", '{"name": "@shop/a"}'
    )
    main.commit()
    for folder in ("node_modules/@shop", "libs/a/node_modules"):
        (main.root / folder).mkdir(parents=True)
    (main.root / "node_modules/@shop/a").symlink_to("../../libs/a")
    return main


def test_a_nested_worktree_without_an_install_is_refused_unrun(monorepo):
    side = side_of(monorepo, ".trees/side")
    checked = check_in(side, "touch", "ran")
    assert checked.refusal.details["command"] == f"cd {side} && npm install"
    assert not (side.root / "ran").exists()


def test_linked_node_modules_are_refused_and_a_copy_is_not(monorepo):
    side = side_of(monorepo)
    for folder in ("node_modules", "libs/a/node_modules"):
        (side.root / folder).symlink_to(monorepo.root / folder)
    mend = check_in(side, "true").refusal.details["command"]
    assert mend.endswith("rm node_modules libs/a/node_modules && npm install")
    subprocess.run(mend.replace("npm install", f"cp -a {monorepo}/node_modules ."), shell=True, check=True)
    assert check_in(side, "true").refusal is None


def test_linked_node_modules_without_a_package_of_the_projects_are_fine(main):
    main.write("package.json", '{"dependencies": {"left-pad": "1"}}').commit().write(
        "node_modules/left-pad/a", ""
    )
    side = side_of(main)
    (side.root / "node_modules").symlink_to(main.root / "node_modules")
    assert check_in(side, "true").refusal is None


def test_a_linked_php_vendor_folder_is_refused(main):
    side = side_of(main.write("vendor/autoload.php", ""))
    (side.root / "vendor").symlink_to(main.root / "vendor")
    assert check_in(side, "true").refusal.details["command"].endswith("rm vendor && composer install")


def test_the_main_checkouts_go_work_is_switched_off(main):
    side = side_of(main.write("go.work", "use ."), ".trees/side")
    assert check_in(side, "printenv", "GOWORK").log == "off\n"
    assert check_in(main, "printenv", "GOWORK").log == ""


def test_cargo_does_not_trust_another_checkouts_build(main, monkeypatch):
    toolchain = os.path.expanduser(f"~{os.environ.get('USER', 'root')}/.rustup")
    monkeypatch.setenv("RUSTUP_HOME", os.environ.get("RUSTUP_HOME", toolchain))
    if not shutil.which("cargo") or subprocess.run(["cargo", "--version"], capture_output=True).returncode:
        pytest.skip("cargo is not installed")
    main.write("Cargo.toml", '[package]\nname = "shop"\nversion = "0.1.0"\n').write("src/lib.rs", "").commit()
    side = side_of(main).write("src/lib.rs", "not rust")
    subprocess.run(["cargo", "check", "--offline", "--quiet"], cwd=main, check=True)
    with monkeypatch.context() as shared:
        shared.setenv("CARGO_TARGET_DIR", f"{main}/target")
        assert "not rust" in check_in(side, "cargo", "check", "--offline").log
    shutil.copytree(main.root / "target/debug", side.root / "target/debug")
    assert "not rust" in check_in(side, "cargo", "check", "--offline").log


@pytest.mark.parametrize(
    ("words", "program"),
    [
        (["no-such-program"], "no-such-program"),
        (["sh", "-c", "no-such-program --all"], "no-such-program"),
        ([sys.executable, "-m", "no_such_module"], "no_such_module"),
        (["sh", "-c", "echo \"Error: Cannot find module 'express'\"; exit 1"], "express"),
    ],
)
def test_a_missing_program_is_missing_set_up(main, words, program):
    refusal = check_in(main, *words).refusal
    assert refusal.code == "SETUP_MISSING"
    assert f"needs {program}," in refusal.message


@pytest.mark.parametrize(
    "said",
    [
        "Could not find gem nope in locally installed gems. (Bundler::GemNotFound)",
        'PHPUnit 9.6.7 by Sebastian Bergmann and contributors.\nCannot open file "/shop/vendor/autoload.php".',
        "Could not open input file: vendor/bin/phpunit",
        "Couldn't find the node_modules state file - running an install might help",
    ],
)
def test_missing_packages_are_missing_set_up(main, said):
    assert check_in(main, "sh", "-c", 'echo "$0"; exit 1', said).refusal.code == "SETUP_MISSING"


def test_a_silent_rake_has_run_no_test(main):
    (main.root / "rake").symlink_to(shutil.which("true"))
    assert check_in(main, "./rake", "test").result["tests"] == {"passed": 0, "failed": 0, "skipped": 0}


def test_a_failing_test_that_quotes_a_missing_program_is_a_failure(main):
    checked = check_in(main, "sh", "-c", "echo 'sh: 1: tool: not found'; echo '1 failed in 0.1s'; exit 1")
    assert checked.refusal is None
