"""Trial results to one model: keep, combine, save, load and predict."""
