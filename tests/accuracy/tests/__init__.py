"""The corpus's own tests, which need no cluster and no root."""
