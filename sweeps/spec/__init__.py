"""Study file and options to one validated, frozen Spec."""
