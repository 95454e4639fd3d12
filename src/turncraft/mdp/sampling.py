"""Sampling of MDP transitions in compiled loops, from random numbers passed as arguments."""

from turncraft.caching.kernels import compile_kernel
from turncraft.mdp.model import MDP


@compile_kernel(inline="always")
def sample_transition(mdp: MDP, state: int, action: int, draw: float) -> int:
    """Return the index of a transition entry of an available `action`, for `draw` in [0, 1)."""
    # Without sign bits, the compiler omits the negative-index check at each use.
    row = (state * mdp.available.shape[1] + action) & 0xFFFFFFFF
    entry, last_entry = int(mdp.offsets[row]) & 0xFFFFFFFF, mdp.offsets[row + 1] - 1
    while entry < last_entry and draw >= mdp.probabilities[entry]:
        draw -= mdp.probabilities[entry]
        entry += 1
    return entry


@compile_kernel(inline="always")
def sample_step(
    mdp: MDP, state: int, action: int, jump_probability: float, draw: float, jump_draw: float
) -> tuple[int, float]:
    """Return (successor, reward), for independent `draw` and `jump_draw` in [0, 1).

    `jump_probability` overrides `mdp.jump_probabilities`, so it can drift without a new MDP.
    """
    entry = sample_transition(mdp, state, action, draw)
    successor, state_count = mdp.successors[entry], mdp.available.shape[0]
    if jump_draw < jump_probability and successor < state_count:
        # Conditional on a jump, `jump_draw` is still uniform, so it also selects the target.
        target = min(int(jump_draw / jump_probability * (state_count - 1)), state_count - 2)
        successor = target + (target >= successor)
    return successor, mdp.rewards[entry]
