"""The load. This package runs in a pod, with the Python and the libraries of the corpus's Debian root."""
