"""What follows a fit: option analysis, score tables, pass marks, ranks and short forms."""
