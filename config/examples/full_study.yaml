# The whole online study: every experiment, with Table 2's parameters and tuned on a larger budget.
# The default config tunes less, and leaves the five dimensions untuned.
#
#   turncraft run --cores all --configfile config/examples/full_study.yaml -- algorithm_grid
experiments:
  - {name: noise_free}
  - {name: e1, dimension: 4, episodes: 100}
  - {name: e2, dimension: 4, episodes: 100, success: 0.8, density: 0.95, drift: 0.05}
  - {name: e3, dimension: 4, episodes: 100, success: 0.6, density: 0.9, drift: 0.05}
  - {name: e4, dimension: 4, episodes: 100, success: 0.4, density: 0.8, drift: 0.05}
  - {name: change, query_size: 4, change_at: 300, episodes: 500}
  - {name: few_slots, query_size: 2}
  # A poor candidate takes up to half a million steps per run here, so the budget is smaller.
  - {name: dimension_4, dimension: 4, episodes: 1000, tuning: &smaller {candidates: 40, runs: 10}}
  - {name: dimension_5, dimension: 5, episodes: 1000, tuning: *smaller}
  - {name: dimension_6, dimension: 6, episodes: 1000, tuning: *smaller}
  - {name: dimension_7, dimension: 7, episodes: 1000, tuning: *smaller}
  - {name: dimension_8, dimension: 8, episodes: 1000, tuning: *smaller}
parameters: [paper, tuned]
tuning: {candidates: 150, runs: 25}
