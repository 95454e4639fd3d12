"""The solutions that a live tutor measures against, because it lacks the student's final work."""

import json
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import asdict, dataclass, field, replace
from hashlib import sha256
from statistics import median
from typing import Self

import pyarrow as pa
import pyarrow.compute as pc

from turncraft.errors import InputError
from turncraft.turn_taking.timeline.edit_distance import TaskReference
from turncraft.turn_taking.timeline.task_files import read_files_by_task, read_starter_code
from turncraft.turn_taking.timeline.tokenizer import Tokenizer


@dataclass(frozen=True)
class ReferenceSolutions:
    """References by task. If `own`, there are none, and the live distance is the paper's."""

    own: bool = True
    references: Mapping[str, TaskReference] = field(default_factory=dict)
    # The author of each solution, by task. It is never exported to a policy.
    students: Mapping[str, list[str]] = field(default_factory=dict)

    def get_reference(self, task: str, student: str) -> TaskReference | None:
        """Return the reference of `task` without the solution of `student`, or None if empty."""
        reference = self.references.get(task)
        if reference and student in self.students.get(task, ()):
            reference = reference.exclude_solution(self.students[task].index(student))
        return reference if reference and reference.solutions else None

    def select_tasks(self, tasks: Collection[str]) -> Self:
        """Return a copy that is restricted to `tasks`."""
        references = {task: value for task, value in self.references.items() if task in tasks}
        students = {task: names for task, names in self.students.items() if task in tasks}
        return replace(self, references=references, students=students)

    def to_json(self) -> str:
        """Return JSON text with sorted keys, so that equal content has an equal checksum."""
        return json.dumps(asdict(self), sort_keys=True)

    @classmethod
    def from_json(cls, text: str) -> Self:
        """Return the instance that `to_json` serialized as `text`."""
        content = json.loads(text)
        references = {task: TaskReference(**value) for task, value in content["references"].items()}
        return cls(content["own"], references, content["students"])


def hash_name(name: str) -> bytes:
    """Return a pseudo-random sort key for `name` that does not depend on any other name."""
    return sha256(name.encode()).digest()


def select_reference_sessions(sessions: pa.Table, target: str, bank_size: int) -> pa.Table:
    """Return the rows of `sessions` that supply solutions: none unless `target` is "peers".

    For each task, they are the last listed session of each of up to `bank_size` students.
    """
    rows_by_task: dict[str, dict[str, int]] = defaultdict(dict)
    if target == "peers":
        pairs = zip(sessions["task"].to_pylist(), sessions["student"].to_pylist(), strict=True)
        for row, (task, student) in enumerate(pairs):
            rows_by_task[task][student] = row
    rows = sorted(
        row_by_student[student]
        for row_by_student in rows_by_task.values()
        for student in sorted(row_by_student, key=hash_name)[:bank_size]
    )
    return sessions.select(["session", "student", "task"]).take(pa.array(rows, pa.int64()))


def build_reference_solutions(
    bursts: Iterable[pa.Table],
    reference_sessions: pa.Table,
    tasks: Collection[str],
    target: str,
    language: str | None,
    starter: str | None,
) -> ReferenceSolutions:
    """Return the tokenized solutions and starter code of `tasks`.

    `reference_sessions` is the result of `select_reference_sessions`, and the shards in `bursts`
    must include those sessions. `target`, `language` and `starter` are the settings.
    """
    if target == "own":
        return ReferenceSolutions()
    tokenizer = Tokenizer(language, by_class=True)
    solutions, students = {}, {}
    if target == "peers":
        snapshots = _collect_final_snapshots(bursts, reference_sessions)
        if snapshots and language == "words":
            raise InputError(
                "target: peers with language: words would put students' words in the policy file. "
                "Set target to own, or to a directory of reference solutions."
            )
        for task, texts in snapshots.items():
            tokens = {student: tokenizer.tokenize_text(text) for student, text in texts.items()}
            # Work that was abandoned early would be the nearest solution to every first edit.
            min_length = max(1, median(map(len, tokens.values())) / 2)
            students[task] = [student for student in tokens if len(tokens[student]) >= min_length]
            solutions[task] = [tokens[student] for student in students[task]]
    else:
        for task, file_texts in read_files_by_task(target, tasks).items():
            solutions[task] = [tokenizer.tokenize_text(text) for text in file_texts]
    starter_code = read_starter_code(starter, tasks)
    references = {
        task: TaskReference(solutions[task], tokenizer.tokenize_text(starter_code.get(task, "")))
        for task in solutions
    }
    return ReferenceSolutions(not references, references, students)


def _collect_final_snapshots(
    bursts: Iterable[pa.Table], sessions: pa.Table
) -> dict[str, dict[str, str]]:
    """Return the last snapshots of `sessions` by task and student; none if distances are logged."""
    final_texts = {}
    for shard in bursts:
        selected = shard.filter(pc.is_in(shard["session"], sessions["session"].combine_chunks()))
        if selected["distance"].null_count < selected.num_rows:
            return {}
        for session, text in zip(selected["session"], selected["text"], strict=True):
            if text.is_valid:
                final_texts[session.as_py()] = text
    snapshots: dict[str, dict[str, str]] = defaultdict(dict)
    for row in sorted(sessions.to_pylist(), key=lambda row: hash_name(row["student"])):
        if row["session"] in final_texts:
            snapshots[row["task"]][row["student"]] = final_texts[row["session"]].as_py()
    return snapshots
