"""How each session was run: by whom, with which random draws, and on which clock."""

from collections import Counter
from dataclasses import dataclass
from functools import cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from turncraft.config.turn_taking import TurnTakingConfig
from turncraft.turn_taking.inference.state_space import BoolArray, FloatArray
from turncraft.turn_taking.runtime.session_design import SessionDesign

# Below this fraction of its moves, a tutor's initiatives are taken for irregularities of the log.
_MIN_INITIATIVE_FRACTION = 0.02


@dataclass(frozen=True)
class SessionProfiles:
    """The arrays have one element for each session of the statistics.

    Attributes:
        conversations: The sessions' rows of `CONVERSATIONS`.
        designs: Each session's logged design, if it has one.
        is_explored: Whether it has a random draw that no other student has.
        rates: Its drawn unprompted moves per minute, or NaN if the rate was not drawn.
        is_coarse: Whether its clock is coarser than the tick, so that it cannot show timing.
        only_replies: Whether it belongs to a tutor, other than a live one, that only replies.
        is_baseline: Whether the baseline is estimated from it.
        baseline_source: `logged_tutors`, `deployed_baseline` or `deployed_policy`.
        baseline_design: For `deployed_baseline`, the design that states the rate and the guards.
    """

    conversations: pa.Table
    designs: list[SessionDesign | None]
    is_explored: BoolArray
    rates: FloatArray
    is_coarse: BoolArray
    only_replies: BoolArray
    is_baseline: BoolArray
    baseline_source: str
    baseline_design: SessionDesign | None


def build_profiles(
    conversations: pa.Table, sessions: pa.Table, settings: TurnTakingConfig
) -> SessionProfiles:
    """Return the profiles of `sessions`, in their order, from a table of `CONVERSATIONS`."""
    rows = pc.index_in(sessions["session"], conversations["session"].combine_chunks())
    table = conversations.take(rows)
    parse_design = cache(SessionDesign.from_json)
    designs = [text and parse_design(text) for text in table["design"].to_pylist()]
    styles, students = table["style"].to_pylist(), sessions["student"].to_pylist()
    draws = [
        design.unit if design else style for design, style in zip(designs, styles, strict=True)
    ]
    # Draws that several students share come from a repeated seed, and are not random.
    student_counts = Counter(draw for draw, _ in set(zip(draws, students, strict=True)))
    is_explored = np.array([bool(draw) and student_counts[draw] == 1 for draw in draws], bool)
    rates = np.array([design.rate if design and design.unit else np.nan for design in designs])

    is_live = table["policy_id"].is_valid().to_numpy() | is_explored
    resolutions, moves, initiatives = (
        table[name].fill_null(0).to_numpy() for name in ("clock_resolution", "moves", "initiatives")
    )
    is_coarse = ~is_live & (resolutions > settings.tick)
    # A session with few messages cannot show its resolution, so it follows the majority.
    if 2 * is_coarse.sum() > (~is_live & (moves > 1)).sum():
        is_coarse |= ~is_live & (resolutions == 0)
    only_replies = ~is_live & (
        initiatives[~is_live].sum() < _MIN_INITIATIVE_FRACTION * moves[~is_live].sum()
    )

    usable_count = int((~is_live & ~only_replies & ~is_coarse & (moves > 0)).sum())
    source, is_baseline, design = _choose_baseline(is_live, designs, usable_count, settings)
    if (is_baseline & ~is_coarse).sum() >= settings.min_support:
        is_baseline = is_baseline & ~is_coarse
    return SessionProfiles(
        table, designs, is_explored, rates, is_coarse, only_replies, is_baseline, source, design
    )


def _choose_baseline(
    is_live: BoolArray,
    designs: list[SessionDesign | None],
    usable_count: int,
    settings: TurnTakingConfig,
) -> tuple[str, BoolArray, SessionDesign | None]:
    """Return the baseline's source, sessions and design, given `usable_count` ordinary sessions.

    A tilted or exploring policy must not become the baseline. Live logs state their own baseline,
    so their behaviour is used only if they are too old to state it and there is nothing else.
    """
    if not is_live.any() or usable_count >= settings.min_support:
        return "logged_tutors", ~is_live, None
    keys = [each and each._replace(exploration="", unit="", rate=0) for each in designs]
    if counts := Counter(filter(None, keys)):
        design = max(sorted(counts), key=counts.__getitem__)
        return "deployed_baseline", np.array([key == design for key in keys]), design
    return "deployed_policy", np.ones(len(is_live), bool) if usable_count else is_live, None
