# Token-level edits in Dart from the FITech course, published by the ITiCSE 2022 working group on
# programming steps (CC BY-SA 4.0). docs/input-formats.md says where to get it; put the directory
# with MainTable.csv at data/fitech.
#
#   turncraft run --cores all --configfile config/examples/fitech.yaml
#
# The tutor moves are where the group's experts would have spoken. No student saw them, so this
# corpus shows timing and can never show an effect. It has no grades.
corpora:
  - name: fitech
    format: progsnap2
    path: data/fitech
    tutor_moves: {X-Intervene: ["Y", "D"]} # Y: two experts agreed; D: they disagreed
    settings: {language: dart, bins: tertiles}
