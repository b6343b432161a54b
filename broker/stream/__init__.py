"""The worker and the steps of a batch."""
