import msgspec


class IdSecrets(msgspec.Struct, frozen=True):
    """What a plan says of its objects' IDs. The job's folder keeps it, in case the worker dies."""

    values: list[str]
    unsafe_addresses: list[str]
    format: int = 1
