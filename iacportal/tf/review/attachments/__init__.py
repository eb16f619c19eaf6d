"""What a stack's own attachments and rules did to the resources that they belong to.

A parent is saved before its attachments are made, so its next refresh finds them and calls them
drift. An entry is excused only if a resource of the stack describes that very entry.
"""
