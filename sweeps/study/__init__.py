"""One run of a study, from what the user asked for to the shipped model."""
