"""The registry of environments and built-in algorithms.

Entries name their definitions and never import them. So validating a config loads no numba, and
a job's code fingerprint covers only the environments and the algorithm that the job runs.

A file in `online/agents/` that sets `ALGORITHM` registers itself under the file's name, and may
set `LABEL` to a string literal. A module that defines several algorithms lists them in the table.
"""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Literal, NamedTuple

AGENT_DIRECTORY = Path(__file__).parents[1] / "online" / "agents"

# The callable that builds each kind of environment from an experiment's settings.
ENVIRONMENT_FACTORIES = {
    "slot_filling": "turncraft.online.environments.slot_filling:SlotFillingEnvironment",
    "database": "turncraft.online.environments.database:build_database_environment",
    "dialogue": "turncraft.online.environments.dialogue:DialogueEnvironment",
    "gymnasium": "turncraft.online.environments.from_gymnasium:build_gymnasium_environment",
}

# The label of each policy that every `dialogue` experiment runs, whatever `algorithms` lists.
DIALOGUE_PLANNERS = {
    "ask_everything": "Ask everything",
    "entropy_rule": "Entropy rule",
    "information_gain": "Information gain",
    "look_ahead": "Look-ahead",
}


class BuiltInAlgorithm(NamedTuple):
    definition: str
    """The `Algorithm`, as `module:attribute` relative to `turncraft.online.agents`."""
    label: str
    family: Literal["paper", "new", "baseline"]
    allocates: bool = False
    """Whether its methods may create arrays. The episode loop is faster if they do not."""

    @property
    def import_path(self) -> str:
        return f"turncraft.online.agents.{self.definition}"


def discover_algorithms(directory: Path) -> Iterator[tuple[str, BuiltInAlgorithm]]:
    """Yield the name and the entry of each module in `directory` that sets `ALGORITHM`."""
    for path in sorted(directory.glob("[a-z]*.py")):
        name, source = path.stem, path.read_text(encoding="utf-8")
        if re.search(r"^ALGORITHM\b", source, re.MULTILINE):
            label = next(iter(re.findall(r'^LABEL = "(.+?)"', source, re.MULTILINE)), name)
            yield name, BuiltInAlgorithm(f"{name}:ALGORITHM", label, "new", allocates=True)


BUILT_IN_ALGORITHMS = {
    "sarsa_lambda": BuiltInAlgorithm("tabular:SARSA_LAMBDA", "SARSA(λ)", "paper"),
    "ls_sarsa_lambda": BuiltInAlgorithm("least_squares:LS_SARSA_LAMBDA", "LS-SARSA(λ)", "paper"),
    "q_learning": BuiltInAlgorithm("tabular:Q_LEARNING", "Q-learning", "paper"),
    "q_lambda": BuiltInAlgorithm("tabular:Q_LAMBDA", "Q(λ)", "paper"),
    "ac_qv": BuiltInAlgorithm("tabular:AC_QV", "AC-QV", "paper"),
    "iac": BuiltInAlgorithm("policy_gradient:IAC", "IAC", "paper"),
    "nac": BuiltInAlgorithm("policy_gradient:NAC", "NAC", "paper"),
    "dyna_sarsa_lambda": BuiltInAlgorithm("dyna:DYNA_SARSA_LAMBDA", "Dyna-SARSA(λ)", "paper"),
    "dyna_q": BuiltInAlgorithm("dyna:DYNA_Q", "Dyna-Q", "paper"),
    "dyna_q_lambda": BuiltInAlgorithm("dyna:DYNA_Q_LAMBDA", "Dyna-Q(λ)", "paper"),
    "dyna_ac_qv": BuiltInAlgorithm("dyna:DYNA_AC_QV", "Dyna-AC-QV", "paper"),
    "model_based": BuiltInAlgorithm("model_based:MODEL_BASED", "Model-based", "new"),
    "factored": BuiltInAlgorithm("factored:FACTORED", "Factored", "new"),
    **dict(discover_algorithms(AGENT_DIRECTORY)),
    "ask_everything": BuiltInAlgorithm("baselines:ASK_EVERYTHING", "Ask everything", "baseline"),
    "random": BuiltInAlgorithm("baselines:RANDOM", "Random", "baseline"),
}
