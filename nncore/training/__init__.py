"""Training: batches, optimizers, schedules, penalties and the loop that runs them."""
