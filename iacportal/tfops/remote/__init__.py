"""`tfops remote`: what asks a portal, instead of running an engine here."""
