"""From files and raw columns to a fitted model."""
