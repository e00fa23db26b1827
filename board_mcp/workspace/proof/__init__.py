"""Proof: whether a card's own tests show its change. They should fail on the code without it.

    server   planning.py     sorts the changed files, and puts their earlier contents into the ticket
    runner   running.py      after a check has passed, runs the card's test files in a copy (copy.py):
                             first with the old source, then with the new, which is the control
             verdicts.py     compares the two, test by test
    server   findings.py     makes the card's `proof` of each check's verdict

The commands come from the check that has just passed (commands.py), so whoever allowed that check allowed these.
They leave it to the runner's own settings to find the files. So a test that the gate never runs shows as missing.
"""
