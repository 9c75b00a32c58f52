"""Starting, limiting and measuring processes, for trials and real retrains alike."""
