"""Wires the rooms together. This is the only place that chooses a tracker."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from board_mcp.board.tracker import EmbeddedTracker, Tracker
from board_mcp.board.transaction import Target
from board_mcp.store.sqlite import SqliteStore
from board_mcp.toolkit.catalog import Catalog
from board_mcp.toolkit.declare import Effect, Json, Operation
from board_mcp.toolkit.errors import Refusal, from_os_error
from board_mcp.toolkit.settings import Settings
from board_mcp.toolkit.watching import WatchedToolbox
from board_mcp.workspace.landing import watch
from board_mcp.workspace.leases import is_known_clients
from board_mcp.workspace.machine import EMBEDDED, PLANE, Machine
from board_mcp.workspace.presence import Presence
from board_mcp.workspace.sessions import Session
from board_mcp.workspace.workspace import Workspace

if TYPE_CHECKING:
    from board_mcp.workspace.team.remote import TeamServer


class App:
    def __init__(self, settings: Settings, catalog: Catalog, *, resident: bool) -> None:
        """A `resident` process stays to hold the claims that it takes."""
        self.store = SqliteStore(settings.store)
        self.machine = Machine(settings, Presence(settings.home, resident=resident), self._connect)
        self.toolbox = WatchedToolbox(catalog, self._perform)
        self._servers: dict[str, TeamServer] = {}
        self._session = Session(self.machine)
        if resident:
            self.toolbox.watchers.append(self._session.watch)
        if settings.text("monitor-dsn"):
            from board_mcp.connectors.telemetry import watchers  # opt-in, so otherwise not even imported

            self.toolbox.watchers += watchers(self.machine)

    def workspace(self, *, writing: bool, board: str | None = None) -> Workspace:
        return Workspace(self.machine, writing=writing, board=board)

    def close(self) -> None:
        """End this process's part: the claims that it holds stall."""
        self._session.close()
        for server in self._servers.values():
            server.close()
        self.machine.presence.leave()
        self.store.close()

    def _connect(self, server: str, target: Target) -> Tracker:
        if server.startswith("http"):
            from board_mcp.workspace.team import remote  # the embedded board needs no HTTP client

            known = self._servers.get(server) or remote.TeamServer(self.machine, server)
            return remote.RemoteTracker(self._servers.setdefault(server, known), target)
        if server.startswith(PLANE):
            from board_mcp.connectors.plane.board.tracker import PlaneTracker  # HTTP is slow to import

            return PlaneTracker(self.machine, server, target)
        if server != EMBEDDED:
            raise Refusal("SERVER_UNKNOWN", f"This version cannot reach the server {server}.")
        return EmbeddedTracker(self.store, self.machine.presence, target)

    def _perform(self, operation: Operation, arguments: Json, board: str | None) -> Any:
        workspace = self.workspace(writing=operation.effect is not Effect.READ, board=board)
        lease = self.machine.presence.lease()
        if lease:  # it acts under the label of the claim
            arguments = {name: value for name, value in arguments.items() if name != "agent"}
        if lease and lease["isReview"] and workspace.writing and operation.name != "review_card":
            raise Refusal("FORBIDDEN", "A reviewer only reads, and gives its verdict with review_card.")
        try:
            is_errand = operation.policy.get("is_errand") and self.machine.presence.session_id
            if lease and is_errand and is_known_clients(lease):
                from board_mcp.workspace.errands import Errands  # only a run's agent needs it

                errands = Errands(self.machine.settings.home, lease["session"])
                return errands.send({"tool": operation.name, "arguments": arguments})
            if operation.place in ("Board", "Workspace") and watch.is_due(workspace):
                # git is slow to import
                from board_mcp.workspace.landing.tracking import notice_quietly

                notice_quietly(workspace)
            if operation.place == "Account":
                return self._connect(workspace.boards_server, workspace.target).perform(operation, arguments)
            if operation.place == "Board":
                return workspace.tracker.perform(operation, arguments)
            return operation.invoke(workspace if operation.place == "Workspace" else self.machine, arguments)
        except OSError as error:
            raise from_os_error(error) from error
