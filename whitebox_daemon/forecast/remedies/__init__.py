"""What would make a retrain fit."""
