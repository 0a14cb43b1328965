"""What every frontend is built on: a call is prepared, dispatched to its command, and published."""
