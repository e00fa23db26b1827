"""Declaring an operation: a typed function with a docstring, and nothing else.

The docstring's first paragraph goes into the tool list; `find_tools` and the reference show all of it.
Arguments are described with `Annotated`: a string, a `Limit`, `RARE` or `CLEARABLE`.
Keyword-only parameters come from a tool's workspace half, and are no part of its schema.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from enum import Enum
from typing import TYPE_CHECKING, Annotated, Any, Literal, TypedDict, TypeVar

if TYPE_CHECKING:
    from typing_extensions import Unpack

Json = dict[str, Any]
Function = TypeVar("Function", bound=Callable[..., Any])
# Values for an argument of a resource or prompt, from (the toolbox, what is typed so far, the `board` argument).
Completer = Callable[[Any, str, str], list[str]]


class Effect(Enum):
    READ = "read"  # changes nothing
    WRITE = "write"  # changes the board or this program's own settings
    GUARDED = "guarded"  # destroys data, changes a repository or writes to another system


class Limit:
    """Bounds on a number, on a text's characters or on a list's items."""

    def __init__(self, most: float, least: float = 0) -> None:
        self.most = most
        self.least = least


RARE = {"rare": True}  # accepted, and shown by find_tools, but left out of the tool list
CLEARABLE = {"clearable": True}  # null or "" arrives as None, where it would count as omitted
OPEN = {"additionalProperties": True}  # an answer's record that has further keys, by its kind

Name = Annotated[str, Limit(200)]
Line = Annotated[str, Limit(2000, 1)]
Markdown = Annotated[str, Limit(10_000)]
Prose = Annotated[str, Limit(10_000, 1)]
Cursor = Annotated[str, Limit(500)]
PageSize = Annotated[int, Limit(1000, 1)]
Verbosity = Literal["concise", "detailed"]


class Activity(TypedDict, total=False):
    """What a call says about the session that makes it."""

    during: str  # the session's state while the call runs
    after: str  # the state that it leaves, until a write succeeds
    claims: bool  # whether the session then has claimed the call's card


class Policy(TypedDict, total=False):
    """Who may call an operation, and how it is treated. No other module keeps a list of operations' names."""

    only: Literal["person", "browser", "administrator"]  # whom a team server lets call it
    as_holder: bool  # a caller who holds the card, and gives no label, acts under the claim's label
    bulk: bool  # may carry a whole board, so it gets more time and room on the wire
    changes_process: bool  # so it is not offered where several clients share one process
    runs_checks: bool  # where there is no checkout, a caller is told where it does run
    is_errand: bool  # it may outlast an agent's turn, so under `run` the run makes the call
    on_plane: str  # the tool to use instead on a Plane project
    mirrored: bool  # a tool that needs nothing from Plane, and runs on its local mirror, as every step does
    activity: Activity


class Operation:
    def __init__(
        self, function: Callable[..., Any], effect: Effect, toolset: str | None, traits: Json, policy: Policy
    ) -> None:
        self.function = function
        self.name = function.__name__
        self.effect = effect
        self.toolset = toolset
        self.traits = traits
        self.policy = policy
        self.board_half: Operation | None = None
        self.completers: Mapping[str, Completer] = {}
        code = function.__code__
        context, *parameters = code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]
        self.place: str = function.__annotations__[context]
        self._parameter_for = {camel_case(name): name for name in parameters}

    def invoke(self, context: object, arguments: Mapping[str, Any]) -> Any:
        named = {self._parameter_for.get(name, name): value for name, value in arguments.items()}
        return self.function(context, **named)


OPERATIONS: dict[Callable[..., Any], Operation] = {}


def camel_case(name: str) -> str:
    first, *others = name.rstrip("_").split("_")
    return first + "".join(word.capitalize() for word in others)


def tool(
    *,
    toolset: str,
    effect: Effect,
    keep: tuple[str, ...] = (),
    more: str = "",
    sought_as: str = "",
    open_world: bool = False,
    always_load: bool = False,
    under_run: str = "",
    **policy: Unpack[Policy],
) -> Callable[[Function], Function]:
    """Declare a tool.

    `keep` names the answer's keys that stay when empty, `more` says how to get what a long answer cut,
    `sought_as` has more words by which find_tools finds it, and `open_world` marks a tool that reaches another system.
    `under_run` takes the description's place in the tool list of an agent that `run` has started.
    """
    traits = {
        "keep": list(keep),
        "more": more,
        "openWorld": open_world,
        "alwaysLoad": always_load,
        "soughtAs": sought_as,
        "underRun": under_run,
    }
    return _declare(effect, toolset, {name: value for name, value in traits.items() if value}, policy)


def step(*, effect: Effect, **policy: Unpack[Policy]) -> Callable[[Function], Function]:
    """Declare a board operation that other tools use and that is no tool itself."""
    return _declare(effect, None, {}, policy)


def around(board_half: Callable[..., Any]) -> Callable[[Function], Function]:
    """Declare the workspace half of a board tool. It adds its parameters; `**arguments` takes the others."""
    inner = OPERATIONS[board_half]
    return _declare(inner.effect, inner.toolset, inner.traits, inner.policy, inner)


def resource(
    template: str, *, needs: str = "", complete: Mapping[str, Completer] | None = None
) -> Callable[[Function], Function]:
    """Declare an MCP resource: a `Toolbox` function of the template's `{names}` that returns JSON.

    It is offered while the tool that it `needs` is.
    """
    return _offer({"offer": "resource", "key": template, "needs": needs}, complete or {})


def prompt(
    name: str, *, needs: str = "", complete: Mapping[str, Completer] | None = None
) -> Callable[[Function], Function]:
    """Declare an MCP prompt: a `Toolbox` function of strings that returns its text."""
    return _offer({"offer": "prompt", "key": name, "needs": needs}, complete or {})


def _offer(traits: Json, completers: Mapping[str, Completer]) -> Callable[[Function], Function]:
    def register(function: Function) -> Function:
        _declare(Effect.READ, None, traits, {})(function)
        OPERATIONS[function].completers = completers
        return function

    return register


def _declare(
    effect: Effect, toolset: str | None, traits: Json, policy: Policy, board_half: Operation | None = None
) -> Callable[[Function], Function]:
    def register(function: Function) -> Function:
        OPERATIONS[function] = Operation(function, effect, toolset, traits, policy)
        OPERATIONS[function].board_half = board_half
        return function

    return register
