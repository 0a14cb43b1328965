"""What every layer needs: errors, constants, text, shell text and files. Nothing here imports anything slow."""
