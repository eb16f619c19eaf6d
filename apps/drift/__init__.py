"""Scheduled checks for changes made outside the code, and the incidents that they open."""
