"""Tables in a database or on Spark. Counting and sampling are written once, in `queries`."""
