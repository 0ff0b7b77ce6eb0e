"""Looking into a trained model: a run in, a DataFrame out."""
