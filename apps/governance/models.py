from django.db import models


class Rollup(models.Model):
    """The facts of one day in UTC. It can be deleted at any time, and is built again."""

    day = models.DateField(primary_key=True)
    format = models.PositiveSmallIntegerField()
    # It holds nothing from this moment on.
    built_at = models.DateTimeField()
    # A `packing.Packed`, as MessagePack.
    content = models.BinaryField()

    def __str__(self) -> str:
        return f"rollup of {self.day}"


class ScheduleSample(models.Model):
    """Which stacks were checked on schedule when a day in UTC ended. No other table remembers."""

    FORMAT_VERSION = 1

    day = models.DateField(primary_key=True)
    format = models.PositiveSmallIntegerField(default=FORMAT_VERSION)
    taken_at = models.DateTimeField()
    # A `punctuality.Punctuality`, as MessagePack.
    content = models.BinaryField()

    def __str__(self) -> str:
        return f"schedule sample of {self.day}"
