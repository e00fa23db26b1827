"""The toolsets, in the order in which they are listed."""

TOOLSETS = {
    "core": "Plan, claim, validate and complete cards",
    "cards": "History, comments, deleting, amending, columns, context and decisions",
    "workspace": "Boards, organisations, people, links and the gate's profile",
    "planning": "Sprints, epics, relations, labels, attachments, views and plans",
    "reports": "Stand-up, triage, activity and analytics",
    "git": "Branches, worktrees, commits and submitting work",
    "github": "Pull requests, checks and deployments",
    "account": "Signing in to a team server",
    "updates": "Updating this program",
    "plane": "A Plane workspace",
    "monitor": "Production errors and performance",
    "contexts": "Named sets of databases and hosts",
    "db": "The PostgreSQL console",
    "ssh": "Logs, status and commands on other hosts",
}
