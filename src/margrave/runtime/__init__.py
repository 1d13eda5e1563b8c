"""Threads and compilation: how code runs, never what it computes."""
