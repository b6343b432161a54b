"""Training the network that estimates a binary's geometry."""
