"""The masked difference between two values, as flat rows that are ready to store and render."""

from iacportal.tf.review.diff.rows import Row, Segment
from iacportal.tf.review.diff.values import diff_attributes, diff_value

__all__ = ["Row", "Segment", "diff_attributes", "diff_value"]
