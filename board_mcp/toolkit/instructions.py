"""What a model is told of this server before it has seen any tool."""

INSTRUCTIONS = (
    "Task board for this repository. Plan with create_cards_bulk. To work: get_next_task claims a card and"
    " briefs you; change the code; validate returns lines to run in your terminal, in order; complete_card"
    " accepts only code that passed them. Stuck: ask_user. Follow a refusal's `next`. Subagents pass"
    " `agent`, and `cwd` or, for a folder of their own, worktree: true. find_tools shows all other tools."
)


UNDER_RUN = (
    "The board of the one card in your prompt. find_tools shows more tools; one that is not listed here runs"
    " through call_read or call_write."
)
