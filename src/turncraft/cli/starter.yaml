# A turncraft config. It needs only what differs from the defaults, and relative paths count from
# the directory that you run in. docs/input-formats.md and docs/config.md describe every key.
#
#   turncraft check turncraft.yaml                          what was read, and what was left out
#   turncraft run --cores all --configfile turncraft.yaml   the analysis, to results/report.html

corpora:
  # Simulated tutoring, so that this file runs as it is. Replace it with one of the entries below.
  - {name: simulated, format: simulated}

  ## A table of events with the columns session, time, actor (tutor or student), event (typing,
  ## message or edit) and text (for an edit, the whole work after it). The sessions table has
  ## session, then pretest and posttest, or outcome; and if you can, student, tutor and task.
  # - name: course
  #   format: events
  #   events: logs/              # a file, directory or glob: CSV, TSV, JSON Lines, Parquet or xlsx
  #   sessions: sessions.csv

  ## The same from several tables, under your own names.
  # - name: labs
  #   format: events
  #   events:
  #     - path: chat.csv
  #       columns: {session: room, time: sent_at, actor: sender, text: body}
  #       actors: {tutor: [TA, teacher], student: [learner], ignore: [bot]}
  #       event: message
  #       timezone: Europe/Helsinki   # for times that state no zone
  #     - path: snapshots.jsonl
  #       columns: {session: room, time: saved_at, text: code}
  #       event: edit
  #   sessions: {path: grades.xlsx, columns: {session: room, outcome: final}}
  #   settings: {language: python}    # overrides turn_taking for this corpus

  ## A ProgSnap2 data set, as a directory or a zip.
  # - {name: exercises, format: progsnap2, path: progsnap2.zip}

  ## A table with a row for each decision, whose features you have computed.
  # - name: choices
  #   format: decisions
  #   path: decisions.csv
  #   columns: {session: student, action: action, reward: reward}
  #   features: [level, errors]   # by default the numeric columns; a text column must be named

turn_taking:
  # language: python   # of the work: java (default), c, cpp, csharp, dart, javascript, r, sql, words
  # max_score: 100     # the full mark of pretest and posttest
  burst_gap: 1.5   # seconds without an edit that end a task action
  tick: 3          # seconds between the tutor's decisions
  folds: 5         # for cross-validation; needs as many students with an outcome
