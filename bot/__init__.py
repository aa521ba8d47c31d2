"""The ways in: the command line, the web server, the demo and the evals."""
