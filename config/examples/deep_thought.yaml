# Decisions of the Deep Thought logic tutor (Barnes, Chi and Shen, NC State; no licence stated):
# worked example (WE) or problem solving (PS). docs/input-formats.md says where the tables are from;
# put them in data/deep-thought. Every feature is numeric, so no corpus needs `features:`.
#
#   turncraft run --cores all --configfile config/examples/deep_thought.yaml
corpora:
  - name: deep_thought_two
    path: data/deep-thought/two-features.csv
    settings: {discount: 0.9, bins: none}
    <<: &deep_thought
      format: decisions
      columns: {session: student, action: priorTutorAction, reward: reward}
      action_leads: into_row
      ignore: [currProb]

  # Its ECR is far above what any student earned. Compare the cross-validated value.
  - name: deep_thought_eight
    path: data/deep-thought/eight-features.csv
    settings: {discount: 0.9, bins: none}
    <<: *deep_thought

  # 124 raw features, binned and selected.
  - name: deep_thought_all
    path: data/deep-thought/all-features.csv
    settings: {discount: 0.9}
    <<: *deep_thought
