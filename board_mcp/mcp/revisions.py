"""What differs between the protocol's revisions."""

from __future__ import annotations


class Revision:
    def __init__(
        self,
        name: str,
        *,
        annotations: bool = True,
        structured: bool = True,
        progress_message: bool = True,
        null_id: bool = False,
        modern: bool = False,
    ) -> None:
        self.name = name
        self.annotations = annotations
        self.structured = structured
        self.progress_message = progress_message
        self.null_id = null_id  # an error for an unreadable id has `"id": null`, not no id
        self.modern = modern  # no handshake: every request describes itself


_ALL = (
    Revision("2024-11-05", annotations=False, structured=False, progress_message=False, null_id=True),
    Revision("2025-03-26", structured=False, null_id=True),
    Revision("2025-06-18", null_id=True),
    Revision("2025-11-25"),
    Revision("2026-07-28", modern=True),
)
LEGACY = {revision.name: revision for revision in _ALL if not revision.modern}
MODERN = {revision.name: revision for revision in _ALL if revision.modern}
LATEST_LEGACY = LEGACY[max(LEGACY)]
