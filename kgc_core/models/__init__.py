"""What a method and a predictor are, and the built-in models, with a file for each family."""
