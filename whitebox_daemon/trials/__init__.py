"""What to try next within the budget, and how a trial is launched, limited and killed."""
