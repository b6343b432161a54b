"""The Roche model: from a binary's parameters to its light."""
