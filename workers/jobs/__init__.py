"""One module for each thing that can happen."""
