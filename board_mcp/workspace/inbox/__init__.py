"""The inbox's work on this machine: waiting for an answer, diffs from git, and approvals."""
