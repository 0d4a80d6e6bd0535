"""Questions about a finished model: why it predicts what it does, whether it still holds, which is better."""
