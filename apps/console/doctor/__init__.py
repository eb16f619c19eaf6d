"""The doctor's report on a stack."""
