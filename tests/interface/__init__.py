"""What users write against: the element reference, and the record of what was released."""

from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
