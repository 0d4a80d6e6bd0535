"""Recipe and folds to result: scores, diagnosis and comparison. Nothing here touches the disk."""
