"""What a run will do. The person agrees to it once, and that covers every step of the run."""

from __future__ import annotations

import shlex
from collections.abc import Sequence
from typing import NamedTuple

from board_mcp.board.boards import summarize_board
from board_mcp.board.claims.claim import Site
from board_mcp.board.crew.outlook import Outlook, RunScope, crew_outlook
from board_mcp.crew.clients.agents import ChosenAgent
from board_mcp.crew.clients.launch import Launch
from board_mcp.toolkit.declare import Json
from board_mcp.toolkit.errors import Refusal
from board_mcp.toolkit.system import installation
from board_mcp.toolkit.system.text import count_of, duration
from board_mcp.workspace import approvals
from board_mcp.workspace.change.routes import Route, configured_route, usual_target
from board_mcp.workspace.checkout import branches
from board_mcp.workspace.checks.project import Project
from board_mcp.workspace.checks.setup import setup_steps
from board_mcp.workspace.gate import profiles
from board_mcp.workspace.gate.conditions.status import unchecked_in, unchecked_text
from board_mcp.workspace.gate.findings import has_tests
from board_mcp.workspace.git.mode import require_git_tools
from board_mcp.workspace.landing.checking import IF_GREEN_ELSEWHERE, lines_for
from board_mcp.workspace.landing.entries import QueueFile
from board_mcp.workspace.landing.target_checks import check_target
from board_mcp.workspace.workspace import Workspace

# The client approves every tool of the agent's server beforehand.
_NOT_OFFERED = ("call_guarded", "db", "ssh", "start_work", "land_card", "set_git_mode")
_FOR_ONE_CARD = (
    "complete_card",
    "validate",
    "set_up_worktree",
    "ask_user",
    "find_tools",
    "call_read",
    "call_write",
)


class Limits(NamedTuple):
    agents: int = 1
    attempts: int = 3
    card_seconds: float = 3600
    silent_seconds: float = 1200
    pause_seconds: float = 3600  # for a target that has turned red
    cards: int | None = None
    cost: float | None = None
    tokens: int | None = None
    until: float | None = None  # seconds since 1970
    until_as_typed: str = ""

    def described(self) -> str:
        parts = [
            f"{count_of(self.agents, 'agent')} at once",
            f"{count_of(self.attempts, 'attempt')} a card",
            f"{duration(self.card_seconds)} an attempt",
            f"{duration(self.silent_seconds)} of silence",
            self.cards and count_of(self.cards, "card"),
            self.cost and f"${self.cost:g}",
            self.tokens and count_of(self.tokens, "token"),
            self.until and f"until {self.until_as_typed}",
        ]
        return ", ".join(str(part) for part in parts if part)


class Terms:
    def __init__(
        self,
        main: Workspace,
        agents: Sequence[ChosenAgent],
        limits: Limits,
        scope: RunScope,
        submits: bool,
        reviewers: Sequence[ChosenAgent] = (),
        merges: bool = False,
    ) -> None:
        require_git_tools(main)
        self.main, self.agents, self.reviewers = main, agents, reviewers
        self.limits, self.scope, self.submits, self.merges = limits, scope, submits, merges
        route = configured_route(main)
        current = branches.current_branch(main.checkout.root)
        if branches.card_named_by(current, main.tracker.run(summarize_board)["board"]["prefix"]):
            current = ""
        self.route: Route = {**route, "target": route["target"] or current or usual_target(main)}
        self.setup = setup_steps(main)
        setup, self.checks = lines_for(main)
        self.commands = [*setup, *self.checks]  # all that the run may run by itself
        self.is_without_checks = profiles.current_profile(main) is None
        if self.is_without_checks:
            self.commands.append(profiles.WHATEVER_IS_DETECTED)

    def site(self) -> Site:
        return {**self.main.site(), "worktree": self.main.main_worktree_id}

    def outlook(self, limit: int) -> Outlook:
        return self.main.tracker.run(
            crew_outlook, site=self.site(), scope=self.scope, limit=limit, reviews=bool(self.reviewers)
        )

    def landings_cut_short(self) -> list[str]:
        """The board may know such a card as landed, while its worktree is still to be cleared away."""
        entries = QueueFile(self.main).unsettled()
        return [
            entry["key"]
            for entry in entries
            if (entry["consent"], entry["board"]) == ("run", self.main.target)
        ]

    def setup_in(self, worktree: Workspace) -> list[list[str]]:
        """An agent can edit its worktree's files, so a set-up from there may not be what was agreed to."""
        own = setup_steps(worktree)
        return own if all(words in self.setup for words in own) else self.setup

    def checks_in(self, worktree: Workspace, card_checks: Sequence[str] = ()) -> list[str]:
        steps = profiles.steps_for(profiles.current_profile(worktree), worktree.checkout.root, card_checks)
        return list(map(shlex.join, steps))

    def connection_options(self) -> dict[str, str]:
        settings = self.main.machine.settings
        return {
            name: settings.text(name)
            for name in ("api-url", "allow-http", "github-api-url")
            if settings.text(name)
        }

    def authors_tools(self) -> list[str]:
        return list(_FOR_ONE_CARD)

    def server(self, tools: Sequence[str]) -> list[str]:
        """The command that starts an agent's board-mcp."""
        disabled = ",".join([*self.main.machine.settings.disabled, *_NOT_OFFERED])
        options = {**self.connection_options(), "toolsets": ",".join(tools), "disable": disabled}
        return installation.command(*(f"--{name}={value}" for name, value in options.items()))

    def command_of(self, agent: ChosenAgent) -> str:
        """As it is started on a card, but for the card's own paths."""
        root = self.main.checkout.root
        powers = agent.powers(root, self.checks_in(self.main))
        launch = Launch("PROMPT", self.server(self.authors_tools()), powers, root, "SCRATCH", agent.own_words)
        invocation = agent.client.start(launch)
        variables = [f"{name}={shlex.quote(value)}" for name, value in invocation.environment.items()]
        return " ".join([*variables, shlex.join(invocation.words)])

    def facts(self) -> Json:
        """All that the person is shown."""
        target, pushes = self.route["target"], self.route["push"]
        reviewers = ", then ".join(agent.as_typed() for agent in self.reviewers)
        submitted = f"pull requests to {target}{', merged once green and approved' if self.merges else ''}"
        landed = f"{target}, by {self.route['strategy']}{', pushed to origin' if pushes else ''}"
        return {
            "folder": self.main.checkout.root,
            "agent": ", then ".join(agent.as_typed() for agent in self.agents),
            "commands": [agent.powers_described() for agent in self.agents],
            **({"reviewer": f"{reviewers}, which is to read only"} if reviewers else {}),
            "setup": list(map(shlex.join, self.setup)) or "none",
            "checks": self.checks
            or (
                "none found yet; those that are detected later run too, with their set-up"
                if self.is_without_checks
                else "none"
            ),
            "target": submitted if self.submits else landed,
            "limits": self.limits.described(),
        }

    def unchecked(self) -> list[str]:
        """For the person, beside the facts. It is no part of what they agree to."""
        return [f"{unchecked_text(check)} {check['next']}" for check in unchecked_in(self.main)]

    def require_checks_if_it_has_tests(self) -> None:
        project = Project(self.main.checkout.root)
        if self.is_without_checks and has_tests(project, project.files("", "")):
            raise Refusal(
                "VALIDATION_SETUP_REQUIRED",
                'No checks were found, though this project has tests, so nothing would stand behind a card\'s "done".'
                " Name the command that runs them, or say with `validation setup --none` that there is none.",
                next=installation.command_line("validation", "setup"),
            )

    def need(self) -> approvals.Need:
        facts = self.facts()
        return approvals.need_of(self.main, "run", "", "Work through the board", facts, facts)

    def refuse_if_denied(self) -> None:
        last_steps = ("git_commit", "git_push") if self.submits else ("git_land",)
        for capability in ("run", "git_branch", "validation", *last_steps):
            if approvals.rules(self.main, "denials", capability):
                undo = installation.command_line("permissions", "set", capability, "ask")
                raise Refusal("APPROVAL_DENIED", f"{capability} is denied in this repository.", next=undo)

    def require_programs(self) -> None:
        for agent in (*self.agents, *self.reviewers):
            agent.require_program()
            self.command_of(agent)  # which refuses arguments that cannot be read

    def require_start(self) -> None:
        for agent in {agent.name: agent for agent in (*self.agents, *self.reviewers)}.values():
            agent.require_start(self.main.checkout.root)

    def require_green_target(self, *, anew: bool = False) -> None:
        verdict = check_target(self.main, self.route, self.commands, anew=anew) if self.checks else None
        if verdict and verdict.failure:
            raise Refusal(
                "TARGET_RED",
                f"{self.route['target']} fails its own checks, so no agent could finish a card. {verdict.failure}"
                f" Mend it, or pass `allowRed` to accept what fails there. {IF_GREEN_ELSEWHERE}",
                failing=list(verdict.failing),
                log=verdict.log[-2000:],
            )
