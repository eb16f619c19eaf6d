"""Which paths of its repository a root module reads, worked out from git without running it.

`syntax` parses an expression, `evaluation` finds the texts that it may come to, `paths` finds the
paths in such a text, and `modules` does that for every attribute of every local module.
`opening` and `shell` tell which documents among these paths may be read.
"""

from iacportal.tf.language.reads.modules import Reads, Root, paths_read
from iacportal.tf.language.reads.paths import Files

__all__ = ["Files", "Reads", "Root", "paths_read"]
