"""The search: what to train next, what to prune, and when to stop."""
