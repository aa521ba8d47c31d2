"""The demo, and the stand-in GitHub and scripted model that tests and benchmarks share."""
