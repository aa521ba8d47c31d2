"""A scripted model behind real HTTP. It replays what it is told; it does not think."""
