"""Fixed policies that serve as baselines for the learners."""

from typing import NamedTuple

from turncraft.mdp.model import FloatArray
from turncraft.online.agents.choice import epsilon_greedy
from turncraft.online.interface import Algorithm, Context, NotApplicable, Step, Task, agent


@agent
class FixedPreferences(NamedTuple):
    """Selects uniformly among the available actions with the highest preference."""

    preferences: FloatArray  # by state and action

    def act(self, state: int, context: Context) -> int:
        return epsilon_greedy(self.preferences[state], state, context)

    def learn(self, step: Step, context: Context) -> None:
        pass


def _create_ask_everything(task: Task, *_: object) -> FixedPreferences:
    if task.baseline_preferences is None:
        raise NotApplicable("the environment has no slots to ask for")
    return FixedPreferences(task.baseline_preferences)


ASK_EVERYTHING = Algorithm(_create_ask_everything)
RANDOM = Algorithm(lambda task, *_: FixedPreferences(task.table()))
