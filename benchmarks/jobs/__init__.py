"""Whole jobs, as users meet them: searches, start-up, memory and the command line."""
