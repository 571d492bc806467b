"""Pin an LLM eval suite in git and find out what moved the score."""

__version__ = "0.1.0"
