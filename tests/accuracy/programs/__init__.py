"""The applications that run in pods. See README.md."""
