"""Servers, watchers and REPLs that outlive the call which started them."""
