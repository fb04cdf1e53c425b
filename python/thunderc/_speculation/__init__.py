"""`thunderc.speculate`: recording a function, and replaying it against the record."""
