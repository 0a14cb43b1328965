"""What the tests share: helpers, servers, scripted clients and stand-ins."""
