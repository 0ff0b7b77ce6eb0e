"""What builds the files that ship. Run each from the checkout's root, with python -m."""
