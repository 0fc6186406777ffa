"""Scores ebbtrace against what really happened to real servers. docs/accuracy.md has the method."""
