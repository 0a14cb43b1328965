"""`run --track` and `changes`: what one run did to the working tree."""
