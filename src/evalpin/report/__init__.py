"""Values turned into text for a terminal, a pull request or a browser."""
