"""Q-learning on the summary space as a NumPy loop, with each turn vectorised over the table."""

import math
import random
from bisect import bisect_right

import numpy as np
from scipy.special import entr

from turncraft.online.dialogue import summary_space as space
from turncraft.online.dialogue.assessment import ANSWER, CONFIRM, MIN_GAIN, REQUEST

LOG_2 = math.log(2)


class NumpyDialogue:
    """One dialogue at a time, for `matches: 1` and a user who only answers."""

    def __init__(self, domain, seed):
        self.domain, self.rng = domain, random.Random(seed)
        self.values = domain.item_values.astype(np.intp)
        self.starts, self.counts = domain.offsets[:-1], np.diff(domain.offsets)
        self.value_slots = np.repeat(np.arange(len(self.counts)), self.counts)
        self.match, self.mismatch = 1 - domain.misheard, domain.misheard / (self.counts - 1)
        self.noise = entr(self.match) + (self.counts - 1) * entr(self.mismatch)
        self.slopes = (self.match - self.mismatch)[self.value_slots]
        self.intercepts = self.mismatch[self.value_slots]
        self.cumulative = domain.popularity.cumsum()

    def start_dialogue(self):
        self.belief, self.turn_count = self.domain.popularity.copy(), 0
        self.goal = self.cumulative.searchsorted(self.rng.random())
        self.heard_values, self.settled_slots = {}, set()
        return self.summarise_belief()

    def update_belief(self, slot, value, match, mismatch):
        self.belief *= np.where(self.values[slot] == value, match, mismatch)
        self.belief /= self.belief.sum()

    def simulate_turn(self, action):
        slot = self.slots[action]
        value = true_value = self.values[slot, self.goal]
        if action == REQUEST:
            if self.rng.random() >= self.match[slot]:
                value = self.starts[slot] + self.rng.randrange(self.counts[slot] - 1)
                value += value >= true_value
            self.update_belief(slot, value, self.match[slot], self.mismatch[slot])
            if slot not in self.settled_slots:
                self.heard_values[slot] = value
        else:
            start = self.starts[slot]
            value = start + self.marginals[start : start + self.counts[slot]].argmax()
            confirmed = value == true_value
            self.update_belief(slot, value, float(confirmed), float(not confirmed))
            self.settled_slots.update([slot] * int(confirmed))
            if confirmed or self.heard_values.get(slot) == value:
                self.heard_values.pop(slot, None)
        self.turn_count += 1
        return self.summarise_belief()

    def summarise_belief(self):
        self.answer = self.belief.argmax()
        success, turns_left = self.belief[self.answer], self.domain.max_steps - 1 - self.turn_count
        if (1 - success) * self.domain.failure_turns <= 1 or turns_left <= 0:
            return space.ANSWER_STATE
        weights = np.tile(self.belief, len(self.values))
        self.marginals = np.bincount(self.values.ravel(), weights)
        heard_entropies = entr(self.intercepts + self.slopes * self.marginals)
        request_gains = np.add.reduceat(heard_entropies, self.starts) - self.noise
        modes = np.minimum(np.maximum.reduceat(self.marginals, self.starts), 1)
        confirm_gains = entr(modes) + entr(1 - modes)
        self.slots = request_gains.argmax(), confirm_gains.argmax()
        request_gain = float(request_gains[self.slots[REQUEST]]) / LOG_2
        confirm_gain = float(confirm_gains[self.slots[CONFIRM]]) / LOG_2
        if confirm_gain < MIN_GAIN:
            return space.ANSWER_STATE
        confidence = min((self.marginals[value] for value in self.heard_values.values()), default=1)
        bins = (
            bisect_right(space.SUCCESS_EDGES, success),
            bisect_right(space.GAIN_EDGES, request_gain),
            confirm_gain > request_gain,
            bisect_right(space.CONFIDENCE_EDGES, confidence),
            turns_left <= space.FEW_TURNS,
        )
        state = 0
        for index, count in zip(bins, space.BIN_COUNTS, strict=True):
            state = state * count + index
        return state


def train_numpy_learner(domain, parameters, episode_count, seed):
    """Return the return of each training dialogue, for a turn cost of 1."""
    dialogue, returns = NumpyDialogue(domain, seed), []
    actions = [np.flatnonzero(row).tolist() for row in space.build_action_mask(domain)]
    values = [[0.0] * (ANSWER + 1) for _ in actions]
    alpha, epsilon, rng = parameters["alpha"], parameters["epsilon"], dialogue.rng
    for _ in range(episode_count):
        state, total = dialogue.start_dialogue(), 0.0
        while state != space.TERMINAL_STATE:
            row, eligible = values[state], actions[state]
            if rng.random() >= epsilon:
                maximum = max(row[action] for action in eligible)
                eligible = [action for action in eligible if row[action] == maximum]
            if (action := rng.choice(eligible)) == ANSWER:
                state = space.TERMINAL_STATE
                reward = -domain.failure_turns * (dialogue.answer != dialogue.goal)
            else:
                state, reward = dialogue.simulate_turn(action), -1.0
            next_value = max(values[state][each] for each in actions[state])
            row[action] += alpha * (reward + parameters["discount"] * next_value - row[action])
            total += reward
        returns.append(total)
        alpha, epsilon = alpha * parameters["decay"], epsilon * parameters["decay"]
    return returns
