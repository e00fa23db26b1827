"""One call at a time on this machine, so that none takes another's half-made claim for a change in Plane.

Under `run`, the turns also share out the key's requests. A call waits for its turn until the limit has room for
all that it is likely to send, so that it seldom stops halfway. An agent's call needs less room than the run's own,
so work that is under way goes first, and some requests are always left for a person.
"""

from __future__ import annotations

import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from board_mcp.connectors.plane.client import WAITS_FOR_PLANE, WAITS_FOR_THE_LIMIT, Plane
from board_mcp.connectors.plane.faults import rate_limited
from board_mcp.toolkit.calls import current_call
from board_mcp.toolkit.errors import Refusal
from board_mcp.toolkit.system.files import locked

_TURN_SECONDS, _TRIED_EVERY = 90, 0.05
ROOM_FOR_AN_AGENT, ROOM_FOR_THE_RUN = 8, 14


@contextmanager
def turn(path: str, plane: Plane) -> Iterator[None]:
    patience = plane.patience
    if patience is None:
        with locked(path, _TURN_SECONDS):
            yield
        return
    room = ROOM_FOR_THE_RUN if patience.is_the_runs else ROOM_FOR_AN_AGENT
    began = time.monotonic()
    while True:
        with ExitStack() as held:
            try:
                held.enter_context(locked(path, 0))
            except Refusal as refusal:
                if refusal.code != "BUSY" or (patience.gives_up() and time.monotonic() - began > 5):
                    raise
                current_call().stop_if_cancelled()
                if plane.is_known_to_be_down():
                    patience.outage_met_at = time.monotonic()
                    patience.wait(1, WAITS_FOR_PLANE)
                time.sleep(_TRIED_EVERY)
                continue
            wait = plane.seconds_until_room_for(room)
            if not wait or patience.gives_up():
                yield
                return
        if not patience.wait(wait, WAITS_FOR_THE_LIMIT) and plane.seconds_until_room_for(1):
            raise rate_limited(wait)
