"""A card's work is two commits, and its change is the one against the other.

    target ──●──────●──────●        base: the code without the card's work (base.py)
             base    ╲              tip:  the code as the card left it, uncommitted files included
                      ●──● tip

Holds, the review's diff, `commit_card`, landing and `submit_work` all read this one pair.
"""
