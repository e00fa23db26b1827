"""The programs that check code, as one table: how a call of each is known, and how the gate would run it."""

from __future__ import annotations

import re
from typing import Literal, NamedTuple

from board_mcp.workspace.checks.declared.calls import ProgramCall

Job = Literal["tests", "lint", "format", "types"]


class CheckingProgram(NamedTuple):
    language: str
    job: Job
    call: str  # how a command begins, without its program's folder
    command: str = ""  # for the gate, before the project's own arguments; empty if it is only named
    usual: str = ""  # the argument that it needs where the project gives no path


CHECKERS = (
    CheckingProgram(
        "python", "tests", r"py\.?test(?![\w-])|unittest\b|(python[\d.]* )?\S*manage\.py test\b|hatch test"
    ),
    CheckingProgram("python", "types", r"mypy\b(?!c)", "mypy", "."),
    CheckingProgram("python", "types", r"pyright\b", "pyright"),
    CheckingProgram("python", "types", r"basedpyright\b", "basedpyright"),
    CheckingProgram("python", "types", r"ty check\b", "ty check"),
    CheckingProgram("python", "types", r"pyrefly check\b", "pyrefly check"),
    CheckingProgram("python", "format", r"ruff format\b", "ruff format --check"),
    CheckingProgram("python", "lint", r"ruff(?: check)?(?!\S| format| --version)", "ruff check --no-fix"),
    CheckingProgram("python", "lint", r"flake8(?!\S)", "flake8"),
    CheckingProgram("python", "lint", r"pylint\b", "pylint", "."),
    CheckingProgram("python", "format", r"black(?!\S)", "black --check", "."),
    CheckingProgram("python", "format", r"isort\b", "isort --check-only", "."),
    CheckingProgram(
        "node",
        "tests",
        r"(jest|vitest|_?mocha|ava|tape?|uvu|jasmine|borp)(?![\w-])|(node|tsx) (.* )?--test\b|bun test",
    ),
    CheckingProgram("node", "tests", r"playwright test"),
    CheckingProgram("node", "tests", r"cypress run"),
    CheckingProgram("node", "tests", r"karma start"),
    CheckingProgram("node", "types", r"(tsc|tsgo)\b", "node_modules/.bin/tsc --noEmit"),
    CheckingProgram("node", "types", r"vue-tsc\b|svelte-check\b"),
    CheckingProgram("node", "types", r"tsd\b|tstyche\b"),
    CheckingProgram("node", "lint", r"eslint(?!\S)", "node_modules/.bin/eslint", "."),
    CheckingProgram("node", "lint", r"biome (check|ci|lint)\b", "node_modules/.bin/biome check"),
    CheckingProgram("node", "lint", r"oxlint\b", "node_modules/.bin/oxlint"),
    CheckingProgram("node", "lint", r"(xo|standard|tslint|jshint)(?!\S)|next lint"),
    CheckingProgram("node", "lint", r"stylelint\b"),
    CheckingProgram("node", "format", r"prettier(?!\S)", "node_modules/.bin/prettier --check", "."),
    CheckingProgram("node", "format", r"biome format\b|oxfmt\b|dprint\b"),
    CheckingProgram("go", "tests", r"go test\b|gotestsum\b|richgo test"),
    CheckingProgram("go", "lint", r"go vet\b"),
    CheckingProgram("go", "lint", r"golangci-lint run\b", "golangci-lint run"),
    CheckingProgram("go", "lint", r"staticcheck\b", "staticcheck", "./..."),
    CheckingProgram("go", "lint", r"(golint|revive|errcheck)\b"),
    CheckingProgram("go", "format", r"(gofmt|goimports|gofumpt)\b"),
    CheckingProgram("rust", "tests", r"(cargo|cross) (\+\S+ )?(test|nextest)\b"),
    CheckingProgram("rust", "lint", r"cargo (\+\S+ )?clippy\b"),
    CheckingProgram("rust", "format", r"cargo (\+\S+ )?fmt\b|rustfmt\b"),
    CheckingProgram("ruby", "tests", r"rspec\b|rake (test|spec)\b|rails test\b"),
    CheckingProgram("ruby", "lint", r"rubocop\b|rake rubocop\b", "bundle exec rubocop"),
    CheckingProgram("ruby", "lint", r"standardrb\b", "bundle exec standardrb"),
    CheckingProgram("php", "tests", r"(phpunit|pest)\b"),
    CheckingProgram("php", "types", r"phpstan(\.phar)?( analy[sz]e)?\b", "vendor/bin/phpstan analyse"),
    CheckingProgram("php", "types", r"psalm\b", "vendor/bin/psalm"),
    CheckingProgram("php", "lint", r"phpcs\b", "vendor/bin/phpcs"),
    CheckingProgram("php", "format", r"php-cs-fixer\b|pint\b"),
    CheckingProgram("java", "tests", r"(gradlew?|mvnw?) (.* )?(test|check|build|verify|install|package)\b"),
    CheckingProgram("dotnet", "tests", r"dotnet test\b"),
    CheckingProgram("dotnet", "format", r"dotnet format\b"),
)
_ASKS_NOTHING = re.compile(r" --(version|help|exit-zero|verifytypes|init)\b")
_REWRITES = re.compile(r" (--(fix|write|unsafe-fixes|apply)\b(?![-=])|-w\b)")


def checker_of(call: ProgramCall) -> CheckingProgram | None:
    line = line_of(call)
    if _ASKS_NOTHING.search(line):
        return None
    return next((checker for checker in CHECKERS if re.match(checker.call, line)), None)


def line_of(call: ProgramCall) -> str:
    return " ".join([call.program, *call.words[1:]])


def rewrites_files(call: ProgramCall) -> bool:
    return bool(_REWRITES.search(line_of(call)))
