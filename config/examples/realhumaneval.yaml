# RealHumanEval: programmers' chats with language models (Mozannar and others 2024; CC0).
#
# Save chat_data.csv of https://github.com/clinicalml/realhumaneval in data/realhumaneval/, then:
#
#   turncraft check config/examples/realhumaneval.yaml
#
# Each row holds a request and its response. There are no edits and no outcomes, and the assistant
# only replies, so this log holds no decision about timing.
corpora:
  - name: realhumaneval
    format: events
    events:
      - path: data/realhumaneval/chat_data.csv
        columns:
          session: [programmer_id, task_name]
          student: programmer_id
          task: task_name
          time: timestamp
          request: request
          response: response
        time_unit: seconds
