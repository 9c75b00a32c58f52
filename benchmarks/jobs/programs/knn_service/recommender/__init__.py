"""The recommender behind a web shop."""
