"""The board's side of the gate: what a card still lacks, its runs and its completions."""
