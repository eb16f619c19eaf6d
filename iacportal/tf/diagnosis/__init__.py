"""Why a plan or an apply failed, in plain words, and what to do next."""

from iacportal.tf.diagnosis.matching import diagnose
from iacportal.tf.diagnosis.model import ApplyProgress, Diagnosis, Where

__all__ = ["ApplyProgress", "Diagnosis", "Where", "diagnose"]
