"""Which paths of its repository a root module reads, worked out from git without running it.

`syntax` parses an expression, `evaluation` finds the texts that it may come to, `paths` finds the
paths in such a text, and `modules` does that for every attribute of every local module.
"""

from iacportal.tf.language.reads.modules import Root, paths_read
from iacportal.tf.language.reads.paths import Files

__all__ = ["Files", "Root", "paths_read"]
