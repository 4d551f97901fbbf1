"""Train game agents on the levels they are worst at, starting from a scripted bot."""

__version__ = "0.1.0"
