"""Generating BLM problems from a phenomenon's templates and a lexicon."""

from tfblm.blm.generator.generated import Generated, generate

__all__ = ["Generated", "generate"]
