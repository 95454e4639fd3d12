"""What the episode loop samples from: the protocol, and its implementation for a finite MDP."""

from typing import NamedTuple, Protocol

from turncraft.mdp.model import MDP, FloatArray
from turncraft.mdp.sampling import sample_step
from turncraft.online.jit import register_methods
from turncraft.online.randomness import Stream, uniform


class Dynamics(Protocol):
    """A `NamedTuple` with `@register_methods`. `stream` belongs to the 0-based `episode`."""

    def start_episode(self, episode: int, stream: Stream) -> int:
        """Return the first state."""
        ...

    def sample_transition(
        self, state: int, action: int, episode: int, stream: Stream
    ) -> tuple[int, float]:
        """Return the next state and the reward."""
        ...


@register_methods
class MDPDynamics(NamedTuple):
    """The `Dynamics` of `mdp`, with a jump probability for each episode."""

    mdp: MDP
    jump_probabilities: FloatArray

    def start_episode(self, episode: int, stream: Stream) -> int:
        selected, draw = 0, uniform(stream)
        for state in range(len(self.mdp.initial_distribution)):
            if self.mdp.initial_distribution[state] > 0:
                selected, draw = state, draw - self.mdp.initial_distribution[state]
                if draw < 0:
                    break
        return selected

    def sample_transition(
        self, state: int, action: int, episode: int, stream: Stream
    ) -> tuple[int, float]:
        jump = self.jump_probabilities[episode]
        jump_draw = uniform(stream) if jump > 0 else 1.0
        return sample_step(self.mdp, state, action, jump, uniform(stream), jump_draw)
