"""The SAM templates, an example CDK app, and tools that need the repository."""

from pathlib import Path

DEFAULT_FOLDER = Path(__file__).resolve().parents[1] / "build" / "lambda"
"""Where `make bundle` writes."""
