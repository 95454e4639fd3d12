# The defaults, written by `make schema`. docs/config.md describes every key.

# Every random draw derives from this.
seed: 0

# The directory for results, relative to the working directory.
results: results

# Groups of sessions that are processed as separate jobs. It changes no result.
shards: auto

# The logs to learn from. The default ones are simulated.
corpora:
  - {name: simulated, format: simulated, simulation: {sessions: 66, world: no_effect}}
  - {name: simulated_randomised, format: simulated, simulation: {sessions: 500, world: timing_matters, randomised: true, snapshots: burst}}

# The analysis of every corpus, unless its format or its own `settings` say otherwise.
turn_taking:
  # Selects the lexical rules; `words` splits on white space. If null, the work must be Java.
  language: null
  # A file with the code that students start from, or a directory with one file per task.
  starter: null
  # Seconds without an edit that end a task action.
  burst_gap: 1.5
  # Seconds between decisions.
  tick: 3.0
  # Seconds without a student event after which there are no decisions.
  away_after: 300.0
  # Seconds after its last typing event at which an unsent message counts as abandoned.
  typing_timeout: 120.0
  # The assumed typing time, in seconds, of a tutor message without a typing event.
  typing_lag: 0.0
  # The paper's edges, the corpus's tertiles, or edges by feature. `none`: `decisions` only.
  bins: paper
  # Further columns of the log to use as state features.
  extra_features: []
  # The maximum of `pretest` and `posttest`. If unset: 100, and a doubtful scale is an error.
  max_score: null
  # Columns of the sessions table, known before the session, to adjust for.
  covariates: []
  # Discount per step of the paper's MDP.
  discount: 0.99
  # The reward for an outcome above the median; below it, its negative.
  reward: 100.0
  # A state with fewer visits per session than this is sparse.
  sparse_visits: 1.0
  # Selection keeps the last iteration with at most this fraction of sparse states.
  max_sparse_share: 0.3333333333333333
  # The greedy ordering stops after this many features.
  max_features: 10
  # Cross-validation folds, grouped by student.
  folds: 5
  # Simulated dialogues per fold and policy.
  simulations: 5000
  # A simulated dialogue is truncated at this many times the steps of the longest real one.
  max_dialogue_factor: 10.0
  # A policy with a larger fraction of truncated dialogues gets no mean and no rank.
  max_unfinished_share: 0.05
  # What a live tutor measures distance to: `peers`, `own`, or a directory of solutions.
  target: peers
  # Students per task whose final solutions are the references for `target: peers`.
  bank_size: 12
  # The test whose `effect` makes `policy.json` depart from the baseline's timing.
  objective: outcome
  # Level of one test on ordinary logs. A trial's false `effect` rate is at most twice this.
  alpha: 0.025
  # The trial's planned number of students with an outcome. A plan needs fewer students.
  planned_student_count: null
  # The highest rate of unprompted moves that exploring draws; default: twice the baseline's.
  max_moves_per_minute: null
  # Progress is the distance removed over this many ticks.
  progress_ticks: 5
  # The largest shift, up or down, of the logged tutors' log-odds of speaking.
  max_tilt: 2.0
  # Minimum seconds between the policy's moves; default: the 10th percentile of logged gaps.
  min_gap: null
  # In a state seen in fewer sessions than this, a policy keeps the logged tutors' timing.
  min_support: 10

# Shows in the report how each corpus's results move with three of its settings.
sweep:
  # Values of `discount`.
  discount: []
  # Values of `tick`. They do not apply to a table of decisions.
  tick: []
  # Values of `burst_gap`. They do not apply to a table of decisions.
  burst_gap: []

# The target `calibration`, which is no part of the default run.
calibration:
  # The corpus sizes, in sessions, for `worlds` and `randomised_worlds`.
  sizes: [66, 500]
  # The number of corpora to simulate at each of `sizes`.
  corpora: [10, 10]
  # Worlds to simulate with observational logs.
  worlds: [no_effect, weak_students, hidden_confusion, tutor_habits, idle_prompts, repeat_students, skewed_outcomes, unequal_sessions, attrition, reply_only, help_seeking, sections, timing_matters, edits_drive_learning, wears_off, interacting, distance_matters, untidy, action_and_distance, action_and_trajectory, reversed_confounding, coarse_clock, course_grade, additive_learning, more_is_better, less_is_better]
  # Worlds to simulate with a tutor that draws a timing style for each student.
  randomised_worlds: []
  # Those of `worlds` in which the paper's two metrics are scored too.
  paper_worlds: [no_effect, unequal_sessions, timing_matters]
  # Further corpora, each with a design and a size of its own.
  cells:
    - {world: no_effect, design: ordinary, sessions: 66, corpora: 40, strength: 1.0, paper: true}
    - {world: unequal_sessions, design: ordinary, sessions: 66, corpora: 40, strength: 1.0, paper: true}
    - {world: timing_matters, design: ordinary, sessions: 66, corpora: 40, strength: 1.0, paper: true}
    - {world: no_effect, design: ordinary, sessions: 500, corpora: 20, strength: 1.0, paper: true}
    - {world: unequal_sessions, design: ordinary, sessions: 500, corpora: 20, strength: 1.0, paper: true}
    - {world: timing_matters, design: ordinary, sessions: 500, corpora: 20, strength: 1.0, paper: true}
    - {world: reversed_confounding, design: ordinary, sessions: 2000, corpora: 10, strength: 1.0, paper: false}
    - {world: idle_prompts, design: mixed, sessions: 2500, corpora: 10, strength: 1.0, paper: false}
    - {world: timing_matters, design: drifting, sessions: 600, corpora: 30, strength: 1.0, paper: false}
    - {world: no_effect, design: two_versions, sessions: 500, corpora: 20, strength: 1.0, paper: false}
    - {world: no_effect, design: looks, sessions: 560, corpora: 100, strength: 1.0, paper: false}
    - {world: attrition, design: looks, sessions: 560, corpora: 40, strength: 1.0, paper: false}
    - {world: idle_prompts, design: randomised, sessions: 500, corpora: 10, strength: 1.0, paper: false}
    - {world: timing_matters, design: randomised, sessions: 500, corpora: 10, strength: 1.0, paper: false}
    - {world: distance_matters, design: randomised, sessions: 500, corpora: 10, strength: 1.0, paper: false}
    - {world: edits_drive_learning, design: randomised, sessions: 500, corpora: 10, strength: 1.0, paper: false}
    - {world: no_effect, design: planned, sessions: 200, corpora: 40, strength: 1.0, paper: false}
    - {world: weak_students, design: planned, sessions: 200, corpora: 40, strength: 1.0, paper: false}
    - {world: hidden_confusion, design: planned, sessions: 200, corpora: 40, strength: 1.0, paper: false}
    - {world: tutor_habits, design: planned, sessions: 200, corpora: 40, strength: 1.0, paper: false}
    - {world: idle_prompts, design: planned, sessions: 200, corpora: 40, strength: 1.0, paper: false}
    - {world: repeat_students, design: planned, sessions: 200, corpora: 40, strength: 1.0, paper: false}
    - {world: skewed_outcomes, design: planned, sessions: 200, corpora: 40, strength: 1.0, paper: false}
    - {world: unequal_sessions, design: planned, sessions: 200, corpora: 40, strength: 1.0, paper: false}
    - {world: attrition, design: planned, sessions: 200, corpora: 40, strength: 1.0, paper: false}
    - {world: sections, design: planned, sessions: 200, corpora: 40, strength: 1.0, paper: false}
    - {world: attrition, design: planned, sessions: 4000, corpora: 10, strength: 1.0, paper: false}
    - {world: course_grade, design: planned, sessions: 1000, corpora: 20, strength: 1.0, paper: false}
    - {world: more_is_better, design: planned, sessions: 400, corpora: 40, strength: 1.0, paper: false}
    - {world: less_is_better, design: planned, sessions: 400, corpora: 40, strength: 1.0, paper: false}
    - {world: timing_matters, design: planned, sessions: 300, corpora: 200, strength: 0.5, paper: false}
    - {world: timing_matters, design: planned, sessions: 100, corpora: 200, strength: 1.0, paper: false}
    - {world: distance_matters, design: planned, sessions: 200, corpora: 200, strength: 0.2, paper: false}
    - {world: distance_matters, design: planned, sessions: 60, corpora: 200, strength: 0.5, paper: false}
    - {world: action_and_trajectory, design: planned, sessions: 250, corpora: 200, strength: 0.43, paper: false}
    - {world: additive_learning, design: planned, sessions: 300, corpora: 200, strength: 0.5, paper: false}
    - {world: additive_learning, design: planned, sessions: 100, corpora: 200, strength: 1.0, paper: false}
    - {world: timing_matters, design: exploration_cost, sessions: 3000, corpora: 8, strength: 0.5, paper: false}
    - {world: action_and_distance, design: exploration_cost, sessions: 3000, corpora: 8, strength: 0.45, paper: false}
    - {world: action_and_trajectory, design: exploration_cost, sessions: 3000, corpora: 8, strength: 0.43, paper: false}
    - {world: interacting, design: exploration_cost, sessions: 3000, corpora: 8, strength: 0.5, paper: false}
    - {world: distance_matters, design: exploration_cost, sessions: 3000, corpora: 8, strength: 0.5, paper: false}
    - {world: timing_matters, design: exploration_cost, sessions: 3000, corpora: 8, strength: 1.0, paper: false}
    - {world: additive_learning, design: exploration_cost, sessions: 3000, corpora: 8, strength: 1.0, paper: false}
    - {world: edits_drive_learning, design: exploration_cost, sessions: 3000, corpora: 8, strength: 1.0, paper: false}
    - {world: more_is_better, design: exploration_cost, sessions: 3000, corpora: 8, strength: 1.0, paper: false}
    - {world: less_is_better, design: exploration_cost, sessions: 3000, corpora: 8, strength: 1.0, paper: false}
    - {world: timing_matters, design: advised, sessions: 500, corpora: 100, strength: 0.5, paper: false}
    - {world: action_and_distance, design: advised, sessions: 500, corpora: 100, strength: 0.45, paper: false}
    - {world: action_and_trajectory, design: advised, sessions: 500, corpora: 100, strength: 0.43, paper: false}
    - {world: interacting, design: advised, sessions: 500, corpora: 100, strength: 0.5, paper: false}

# The experiments. By default the paper's four studies, and one that needs 2 of 5 slots.
experiments:
  - {name: noise_free}
  - {name: e1, episodes: 100, dimension: 4}
  - {name: e2, episodes: 100, dimension: 4, success: 0.8, drift: 0.05, density: 0.95}
  - {name: e3, episodes: 100, dimension: 4, success: 0.6, drift: 0.05, density: 0.9}
  - {name: e4, episodes: 100, dimension: 4, success: 0.4, drift: 0.05, density: 0.8}
  - {name: change, episodes: 500, query_size: 4, change_at: 300}
  - {name: dimension_4, episodes: 1000, parameters: [paper], dimension: 4}
  - {name: dimension_5, episodes: 1000, parameters: [paper], dimension: 5}
  - {name: dimension_6, episodes: 1000, parameters: [paper], dimension: 6}
  - {name: dimension_7, episodes: 1000, parameters: [paper], dimension: 7}
  - {name: dimension_8, episodes: 1000, parameters: [paper], dimension: 8}
  - {name: few_slots, query_size: 2}

# The learners and baselines, each a built-in name or a map.
algorithms: [sarsa_lambda, ls_sarsa_lambda, q_learning, q_lambda, ac_qv, iac, nac, dyna_sarsa_lambda, dyna_q, dyna_q_lambda, dyna_ac_qv, model_based, factored, ask_everything, random]

# `paper`: Table 2's values, or an algorithm's defaults. `tuned`: tuned for each experiment.
parameters: [paper, tuned]

# The budget that each algorithm gets on each experiment.
tuning:
  # Parameter settings to try.
  candidates: 60
  # Runs for each candidate that passes screening; the others get a fifth as many.
  runs: 20
