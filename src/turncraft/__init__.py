"""Learn when a tutor should speak, and compare online learners for dialogue management.

The imports are lazy, so that a live tutor does not load the libraries of the analysis.
"""

lazy from turncraft.api import Analysis, analyse
lazy from turncraft.errors import InputError
lazy from turncraft.online.dialogue.manager import DialogueManager
lazy from turncraft.online.question_policy import QuestionPolicy
lazy from turncraft.online.study import run_experiment
lazy from turncraft.turn_taking.excursion.analysis import TrialResult, analyse_trial
lazy from turncraft.turn_taking.planning.plan import TrialPlan, plan_trial
lazy from turncraft.turn_taking.runtime.policy import Policy
lazy from turncraft.turn_taking.simulation.corpus import simulate

__all__ = [
    "Analysis",
    "DialogueManager",
    "InputError",
    "Policy",
    "QuestionPolicy",
    "TrialPlan",
    "TrialResult",
    "analyse",
    "analyse_trial",
    "plan_trial",
    "run_experiment",
    "simulate",
]
