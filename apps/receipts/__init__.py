"""The signed record with which each apply and state operation ends."""
