"""Results as HTML, plots and terminal text. Computes no statistics."""
