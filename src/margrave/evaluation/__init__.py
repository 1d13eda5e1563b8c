"""Metrics, thresholds and inference."""
