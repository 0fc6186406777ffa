"""Measures ebbtrace beside its peers. Each benchmark runs in a lab of its own and yields rows of one table."""
