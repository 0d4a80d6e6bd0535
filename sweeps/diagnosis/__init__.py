"""Why a trial is not better: its verdict, symptoms and advice."""
