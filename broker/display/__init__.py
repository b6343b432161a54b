"""Verdicts for people: lines, tables, explanations and plots."""
