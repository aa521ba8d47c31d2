"""A stand-in for GitHub: stateful, over real HTTP and real git."""
