"""Pure decisions on arrays: alert triage, period search and the phase-coverage gate."""
