"""Reading files into Arrow columns, and writing tables back."""
