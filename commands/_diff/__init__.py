"""`diff`: what is new and what is gone since an earlier run."""
