"""Training, evaluation and promotion. Serving code never imports this package."""
