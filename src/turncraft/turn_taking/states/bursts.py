"""Groups a student's edits into bursts. Each burst is one task action."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from turncraft.tabular.raw_batch import convert_to_mask
from turncraft.turn_taking.states.schemas import BURSTS
from turncraft.turn_taking.states.session_offsets import SessionOffsets
from turncraft.turn_taking.timeline.events import SECOND, to_microseconds


def segment_edits(events: pa.Table, burst_gap: float) -> pa.Table:
    """Return the `BURSTS` of `events`: runs of edits at most `burst_gap` seconds apart."""
    is_edit = pc.and_(pc.equal(events["event"], "edit"), pc.equal(events["actor"], "student"))
    rows = np.flatnonzero(convert_to_mask(is_edit))
    if not len(rows):
        return BURSTS.empty_table()
    times = events["time"].to_numpy()[rows]
    begins_burst = np.ones(len(rows), bool)
    begins_burst[1:] = np.diff(np.rint(times * SECOND)) > to_microseconds(burst_gap)
    sessions = SessionOffsets.from_table(events).compute_session_indices()
    begins_burst[1:] |= np.diff(sessions[rows]) != 0
    first_edits = np.flatnonzero(begins_burst)
    last_edits = np.append(first_edits[1:], len(rows)) - 1

    # A burst is measured at its last edit that has a snapshot or a distance.
    has_content = convert_to_mask(pc.or_(events["text"].is_valid(), events["distance"].is_valid()))
    content_rows = np.maximum.reduceat(np.where(has_content[rows], rows, -1), first_edits)
    is_content = np.zeros(len(events), bool)
    is_content[content_rows[content_rows >= 0]] = True
    # Unlike `take`, `filter` does not first copy every snapshot into one array.
    content = events.select(["text", "distance"]).filter(is_content).combine_chunks()
    if len(content) < len(content_rows):
        content = content.take(pa.array(np.cumsum(content_rows >= 0) - 1, mask=content_rows < 0))
    names = events["session"].take(rows[first_edits])
    return pa.table([names, times[first_edits], times[last_edits], *content.columns], BURSTS)
