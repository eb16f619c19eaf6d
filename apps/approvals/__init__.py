"""The quorum and the gate."""
