"""Tests of whether the tutor's timing matters, and the policy that their results support.

The methods follow the analysis of micro-randomised trials. See docs/evidence.md.
"""
