"""This machine's side of an export and of its import: attachments are fetched, and parts are sent, one at a time."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import cast

from board_mcp.board.tracker import Tracker
from board_mcp.board.transfer.exporting import Archive, export_file
from board_mcp.board.transfer.loading import import_archive
from board_mcp.board.transfer.losses import Losses
from board_mcp.board.transfer.parts import LazyParts, discard_upload, upload_part
from board_mcp.board.transfer.writing import ImportReport
from board_mcp.toolkit.calls import current_call
from board_mcp.toolkit.declare import OPERATIONS, Json
from board_mcp.toolkit.errors import Refusal
from board_mcp.toolkit.system.files import random_id
from board_mcp.workspace.inbox.quotes import without_quotes
from board_mcp.workspace.sharing import may_have_code


def with_files(tracker: Tracker, archive: Archive) -> Iterator[str]:
    """The export's text. A file that has been deleted since the rows were read is left out."""
    files = {file["part"]: file for file in archive["files"]}
    for number, part in enumerate(archive["parts"]):
        if file := files.get(number):
            current_call().report_step(f"Exporting the attachments of card {file['card']:,}")
            content = tracker.run(export_file, card=file["card"], number=file["number"])
            if content is not None:
                yield from (part.removesuffix("}\n"), ',"content":"', content, '"}\n')
        else:
            yield part


def send_archive(tracker: Tracker, parts: Sequence[str], **options: object) -> ImportReport:
    """`options` are those of import_archive."""
    if may_have_code(tracker):
        return _send(tracker, parts, options)
    losses = Losses()
    bare_parts = LazyParts(len(parts), lambda number: without_quotes(parts[number], losses))
    report = _send(tracker, bare_parts, options)
    report["notCarried"] += losses.listed()
    return report


def _send(tracker: Tracker, parts: Sequence[str], options: Json) -> ImportReport:
    if not tracker.is_shared or len(parts) == 1:
        given: Json = {"parts": list(parts) if tracker.is_shared else parts}
        return cast(ImportReport, tracker.perform(OPERATIONS[import_archive], {**given, **options}))
    upload = random_id()
    try:
        for number, part in enumerate(parts):
            current_call().report_step(f"Sending part {number + 1:,} of {len(parts):,}")
            tracker.perform(OPERATIONS[upload_part], {"upload": upload, "number": number, "part": part})
        return cast(ImportReport, tracker.perform(OPERATIONS[import_archive], {"upload": upload, **options}))
    finally:
        with suppress(Refusal):  # the server forgets it by itself too
            tracker.perform(OPERATIONS[discard_upload], {"upload": upload})
