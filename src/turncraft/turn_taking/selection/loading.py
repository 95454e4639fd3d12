"""Construct a study from the files of earlier workflow rules."""

from collections.abc import Sequence

from turncraft.config.turn_taking import TurnTakingConfig
from turncraft.tabular.storage import StoredShards, read_json, read_table
from turncraft.turn_taking.selection.decision_study import DecisionStudy
from turncraft.turn_taking.selection.episodes import EpisodeTable
from turncraft.turn_taking.selection.turn_study import TurnStudy


def load_study(
    steps: Sequence[str],
    episodes: str,
    overview: str,
    settings: TurnTakingConfig,
    decisions: bool,
    seed: int = 0,
) -> DecisionStudy | TurnStudy:
    """Return the study of the `episodes` (episodes.parquet) and `overview` (paper.json) paths.

    `steps` are the paths of the raw step shards or, if `decisions` is true, of the one decisions
    table. `seed` seeds the simulated dialogues.
    """
    episode_table = EpisodeTable(read_table(episodes), read_json(overview)["missing"])
    if decisions:
        return DecisionStudy(read_table(steps[0]), episode_table, settings)
    return TurnStudy(StoredShards(steps), episode_table, settings, seed)
