"""What real runs say about the trials' cost."""
