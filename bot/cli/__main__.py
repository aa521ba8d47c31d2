"""`python -m bot.cli`, which is how the demo starts the real server."""

from bot.cli.main import main

main()
