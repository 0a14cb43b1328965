"""`offcut setup`: making agent clients use Offcut, and checking that they do."""
