"""For the apps above this one, which store text that a variable's secrecy bears on.

Both are sent inside the transaction, before the audit chain is locked, with `owner`: a stack or
a set. The audit log cannot carry this news, since it takes no values.
"""

from django.dispatch import Signal

# Also with `plain_values`: those that the variables had while they were not secret.
secrets_marked = Signal()
secrets_forgotten = Signal()
