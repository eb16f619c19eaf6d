"""The doctor's reports, each stack's latest result, and when each stack is next examined."""
