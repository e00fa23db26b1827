"""Small files in each tool's format, with its traps."""

import json

SHEET = """\
ID,Title,Description,Status,Priority,Labels,Assignee,Due date,Points,Depends on,Parent
1,Checkout,"Two lines,
with a comma",In progress,High,"web, money",Ana,2027-03-01,2.5,,
2,Refund,,To do,Low,money,João,2027-01-31,3,3,1
3,Schema,Tables,Done,Urgent,,,,,,
"""

JIRA = """\
Summary,Issue key,Issue id,Issue Type,Status,Status Category,Priority,Resolution,Assignee,Assignee Id,Created,\
Resolved,Due date,Labels,Labels,Description,Comment,Comment,Outward issue link (Blocks),Inward issue link (Blocks),\
Outward issue link (Cloners),Parent,Custom field (Story Points),Sprint,Attachment,Watchers
Payments,PAY-1,1001,Epic,Building,In Progress,Highest,,"Silva, Ana",a:1,22/Sep/25 9:26 PM,,,,,,,,,,,,,,,
Charge,PAY-2,1002,Story,Shipped it,Done,Medium,Done,,,\
26/abr/26 2:23 PM,27/abr/26 12:05 AM,30/Apr/26 12:00 AM,api,money,\
"h2. Steps\r
# *first* {{x}}
{code:py}
# *kept*
{code}",27/Apr/26 1:00 PM;a:1;Fine; ask [~accountid:a:1],,PAY-3,,,1001,0.5,S1,27/Apr/26 1:00 PM;a:1;log.txt;https://x.example/1,Bo
Refund,PAY-3,1003,Sub-task,Code review,In Progress,Low,,,,22/Sep/25 9:26 AM,,,,,,,,OPS-9,PAY-2,PAY-4,1001,,,,
Fax,PAY-4,1004,Bug,Closed,Done,Low,Won't Do,,,22/Sep/25 9:26 AM,23/Sep/25 9:26 AM,,,,,,,,,,,,,,
"""

LINEAR = """\
ID,Team,Title,Description,Status,Estimate,Priority,Project,Creator,Assignee,Labels,Cycle Number,Cycle Name,\
Cycle Start,\
Cycle End,Created,Updated,Started,Completed,Canceled,Archived,Due Date,Parent issue,Blocked by
ENG-1,Eng,'-5 is accepted,**Bad**,Live,3,No priority,\
Shop,a@x.example,b@x.example,"Bug, api",4,,2024-05-13T00:00:00.000Z,\
2024-05-27T00:00:00.000Z,Tue May 14 2024 08:53:33 GMT+0200 (CEST),,2024-05-15T10:00:00.000Z,2024-05-16T10:00:00.394Z
ENG-2,Eng,Second,,Cooking,,Urgent,,,,,,,,,2024-05-14T00:00:00Z,,2024-05-15T10:00:00.000Z,,,,,,"ENG-1, ENG-3"
ENG-3,Eng,Third,,Nope,,Low,,,,,,,,,2024-05-14T00:00:00Z,,,,2024-05-15T10:00:00.000Z
"""

_PAGES = "https://github.com/acme/api/issues"
GITHUB = [
    {"number": 3, "title": "A pull request", "state": "open", "pull_request": {}},
    {
        "number": 2,
        "title": "Crash",
        "html_url": f"{_PAGES}/2",
        "state": "open",
        "body": "Steps\r\n- [x] Reproduced\r\n- [ ] Fixed",
        "labels": [{"name": "bug"}],
        "user": {"login": "ana"},
        "assignees": [{"login": "bo"}, {"login": "cy"}],
        "comments": 4,
        "milestone": {"title": "v1", "due_on": "2027-03-01T08:00:00Z"},
        "parent_issue_url": "https://api.github.com/repos/acme/api/issues/4",
        "created_at": "2026-01-05T10:00:00Z",
    },
    {
        "number": 4,
        "title": "Stability",
        "url": f"{_PAGES}/4",
        "state": "CLOSED",
        "stateReason": "NOT_PLANNED",
    },
    {
        "number": 1,
        "title": "Start",
        "url": f"{_PAGES}/1",
        "closedAt": "2026-01-06T10:00:00Z",
        "comments": [{"author": {"login": "ana"}, "body": "Thanks", "createdAt": "2026-01-06T09:00:00Z"}],
    },
]

_CARD = "5cc3551a0000000000000001"
TRELLO = {
    "lists": [
        {"id": "done", "name": "Feito 🎉", "pos": 3},
        {"id": "design", "name": "Design", "pos": 1},
        {"id": "old", "name": "To do", "pos": 2, "closed": True},
    ],
    "labels": [{"id": "green", "name": "", "color": "green"}],
    "members": [{"id": "m", "fullName": "Ana Silva"}],
    "checklists": [
        {
            "idCard": _CARD,
            "checkItems": [
                {"name": "Second", "pos": 20.5, "state": "incomplete"},
                {"name": "First", "pos": 3, "state": "complete"},
            ],
        }
    ],
    "actions": [
        {
            "type": "commentCard",
            "date": f"2019-05-0{day}T10:00:00.000Z",
            "data": {"card": {"id": _CARD}, "text": text},
        }
        for day, text in ((2, "Later"), (1, "Earlier"))
    ],
    "cards": [
        {"id": "c", "name": "Shipped", "idList": "done", "pos": 1},
        {"id": "b", "name": "Forgotten", "idList": "old", "pos": 1, "closed": False},
        {
            "id": _CARD,
            "idShort": 7,
            "shortLink": "AbCd1234",
            "shortUrl": "https://trello.com/c/AbCd1234",
            "name": "Long " * 120,
            "idList": "design",
            "pos": 9,
            "idLabels": ["green"],
            "idMembers": ["m"],
            "due": "2019-04-26T19:00:00.000Z",
            "badges": {"comments": 5},
            "attachments": [
                {"name": "Mock", "url": "https://x.example/m"},
                {"name": "Bad", "url": "javascript:1"},
            ],
        },
    ],
}


def bead(name, *links, **fields):
    needs = [{"issue_id": name, "depends_on_id": to, "type": kind} for kind, to in links]
    return {
        "id": name,
        "title": name.title(),
        "status": "open",
        "priority": 2,
        "dependencies": needs,
        **fields,
    }


def lines(*entries):
    return "".join(json.dumps(entry) + "\n" for entry in entries)


BEADS = [
    {"_type": "memory", "key": "k"},
    bead("one", created_at="2026-01-02T08:17:14.123456789-08:00", comments=[{"author": "ana", "text": "Hm"}]),
    bead("two", ("blocks", "one"), ("tracks", "three"), acceptance_criteria="- Works\n- Fast", labels=["x"]),
    bead("three", ("parent-child", "one"), status="closed", close_reason="Merged"),
]

TASK_MASTER = {
    "tasks": [
        {"id": 1, "title": "One", "status": "done", "details": "word " * 4000},
        {
            "id": 2,
            "title": "Two",
            "status": "blocked",
            "subtasks": [
                {"id": 3, "title": "Third", "dependencies": [1]},
                {"id": 4, "title": "Fourth", "dependencies": [3]},
                {"id": 4, "title": "Fourth again"},
            ],
        },
    ]
}

BACKLOG_TASK = """\
---
id: BACK-7
title: 'It''s: #1'
status: to do
assignee: [@ana]
created_date: 2025-06-03
labels: ["a, b", c]
dependencies:
  - task-05
---

## Description

Old style.

## Acceptance Criteria

- [x] One
- [ ] Two

## Notes

Kept.

## Comments

author: @bo
---\x20
Why?
---
"""
