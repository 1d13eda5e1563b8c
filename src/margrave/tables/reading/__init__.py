"""From the file that a user has to a frame of raw columns."""
