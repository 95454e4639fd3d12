corpora:
  - name: simulated
    format: simulated
    simulation: {sessions: 24, world: distance_matters, strength: 3, randomised: true, snapshots: burst}
  - {name: simulated_decisions, format: decisions, path: steps.csv}
turn_taking: {simulations: 50, bank_size: 4, min_support: 5}
experiments:
  - {name: e2, episodes: 100, runs: 2, dimension: 4, success: 0.8, drift: 0.05, density: 0.95}
  - {name: items, environment: database, path: items.csv, slots: [colour, size, material], misheard: {colour: 0.15}, episodes: 500, runs: 2}
algorithms: [q_learning, model_based, factored]
parameters: [paper]
calibration: {sizes: [30], corpora: [2], worlds: [timing_matters], randomised_worlds: []}
