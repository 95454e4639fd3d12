"""Q-learning, SARSA(λ) and Dyna-Q on slot filling, as one would write them in JAX and in Python.

Both compute transitions by bit arithmetic, whereas turncraft looks them up in a table, and
neither has action masks. Traces are sparse, as in turncraft: dense ones would be far slower.
"""

import math
import random

import jax
import jax.numpy as jnp

MIN_TRACE = 1e-4


def draw_jax_uniforms(run_count, steps, parameters):
    shape = (steps, run_count, 3 + int(parameters.get("planning", 0)))
    return jax.random.uniform(jax.random.key(0), shape).block_until_ready()


def build_jax_learner(dimension, success, parameters):
    """Return a function from uniform draws to each step's reward and end-of-episode flag."""
    state_count, action_count = 1 << dimension, dimension
    query, discount = (1 << dimension - 1) - 1, parameters["discount"]
    planning, on_policy = int(parameters.get("planning", 0)), "trace_decay" in parameters
    trace_factor = discount * parameters.get("trace_decay", 0)
    length = 1 + int(math.log(MIN_TRACE, trace_factor)) if on_policy else 0

    def select_action(row, epsilon, explore, tie):
        eligible = (row == row.max()) | (explore < epsilon)
        return jnp.argmax(jnp.cumsum(eligible) > tie * eligible.sum())

    def advance_step(run, draws):
        q, state, scale = run["q"], run["state"], run["scale"]
        alpha, epsilon = parameters["alpha"] * scale, parameters["epsilon"] * scale
        action = run["action"]
        ends = action == action_count - 1
        reward = jnp.where(ends, jnp.where(state & query == query, 0.0, -100.0), -1.0)
        next_state = state | 1 << action
        if success < 1:
            jump_target = (draws[0] / (1 - success) * (state_count - 1)).astype(int)
            next_state = jnp.where(
                draws[0] < 1 - success, jump_target + (jump_target >= next_state), next_state
            )
        last = ends | (run["steps"] + 1 == 2 * state_count)
        start_state = jnp.where(last, 0, next_state)
        next_state, pair = jnp.where(ends, state_count, next_state), state * action_count + action

        def update_value(q, pair, reward, next_state):
            error = (
                reward
                + discount * q[next_state].max()
                - q[pair // action_count, pair % action_count]
            )
            return q.at[pair // action_count, pair % action_count].add(alpha * error)

        if on_policy:
            next_action = select_action(q[start_state], epsilon, draws[1], draws[2])
            error = reward + discount * q[next_state, next_action] - q[state, action]
            decayed = jnp.where(run["pairs"] == pair, 0, run["traces"] * trace_factor)
            pairs = jnp.roll(run["pairs"], 1).at[0].set(pair)
            traces = jnp.roll(decayed, 1).at[0].set(1)
            q = q.at[pairs // action_count, pairs % action_count].add(alpha * error * traces)
            run = run | {"pairs": pairs, "traces": traces * ~last}
        else:
            q = update_value(q, pair, reward, next_state)
            if planning:
                new = run["model_indices"][pair] < 0
                index_in_model, visited = (
                    jnp.where(new, run["visited"], run["model_indices"][pair]),
                    run["visited"] + new,
                )
                model = (
                    run["model"].at[index_in_model].set(jnp.array([pair, reward, next_state], int))
                )
                past = model[(draws[3:] * visited).astype(int)]
                q = jax.lax.fori_loop(
                    0, planning, lambda index, q: update_value(q, *past[index]), q
                )
                model_indices = run["model_indices"].at[pair].set(index_in_model)
                run = run | {"model": model, "visited": visited, "model_indices": model_indices}
            next_action = select_action(q[start_state], epsilon, draws[1], draws[2])
        updates = {"q": q, "state": start_state, "action": next_action}
        updates["steps"] = jnp.where(last, 0, run["steps"] + 1)
        updates["scale"] = jnp.where(last, scale * parameters["decay"], scale)
        return run | updates, (reward, last)

    def initialize_run(draws):
        run = {
            "q": jnp.zeros((state_count + 1, action_count)),
            "state": 0,
            "steps": 0,
            "scale": 1.0,
        }
        run["action"] = (draws[0] * action_count).astype(int)
        if on_policy:
            run |= {"pairs": jnp.zeros(length, int), "traces": jnp.zeros(length)}
        if planning:
            run |= {"model": jnp.zeros((state_count * action_count, 3), int), "visited": 0}
            run["model_indices"] = jnp.full(state_count * action_count, -1)
        return run

    return jax.jit(
        lambda draws: jax.lax.scan(
            jax.vmap(advance_step), jax.vmap(initialize_run)(draws[-1]), draws
        )[1]
    )


def run_python_learner(dimension, success, parameters, episodes, seed):
    """Return the mean return and the step count of one run."""
    state_count, answer = 1 << dimension, dimension - 1
    query, discount, draw = (1 << answer) - 1, parameters["discount"], random.Random(seed).random
    planning, on_policy = int(parameters.get("planning", 0)), "trace_decay" in parameters
    trace_factor = discount * parameters.get("trace_decay", 0)
    alpha, epsilon = parameters["alpha"], parameters["epsilon"]
    q = [[0.0] * dimension for _ in range(state_count + 1)]
    model, visited, total, steps = {}, [], 0.0, 0

    def select_action(row):
        if draw() < epsilon:
            return int(draw() * dimension)
        best = max(row)
        if row.count(best) == 1:
            return row.index(best)
        ties = [action for action, value in enumerate(row) if value == best]
        return ties[int(draw() * len(ties))]

    for _ in range(episodes):
        state, action, traces = 0, select_action(q[0]), {}
        for _ in range(2 * state_count):
            if action == answer:
                reward, next_state = (0.0 if state & query == query else -100.0), state_count
            else:
                reward, next_state = -1.0, state | 1 << action
                if success < 1 and draw() >= success:
                    jump_target = int(draw() * (state_count - 1))
                    next_state = jump_target + (jump_target >= next_state)
            total, steps = total + reward, steps + 1
            if on_policy:
                next_action = select_action(q[next_state]) if next_state < state_count else 0
                change = alpha * (reward + discount * q[next_state][next_action] - q[state][action])
                traces = {
                    pair: e * trace_factor
                    for pair, e in traces.items()
                    if e * trace_factor > MIN_TRACE
                }
                traces[state, action] = 1.0
                for (past, past_action), trace in traces.items():
                    q[past][past_action] += change * trace
            else:
                row = q[state]
                row[action] += alpha * (reward + discount * max(q[next_state]) - row[action])
                if planning:
                    if (state, action) not in model:
                        visited.append((state, action))
                    model[state, action] = reward, next_state
                    for _ in range(planning):
                        past, past_action = pair = visited[int(draw() * len(visited))]
                        past_reward, past_next_state = model[pair]
                        row = q[past]
                        row[past_action] += alpha * (
                            past_reward + discount * max(q[past_next_state]) - row[past_action]
                        )
            if next_state == state_count:
                break
            state, action = next_state, next_action if on_policy else select_action(q[next_state])
        alpha, epsilon = alpha * parameters["decay"], epsilon * parameters["decay"]
    return total / episodes, steps
