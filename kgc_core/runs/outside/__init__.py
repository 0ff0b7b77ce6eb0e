"""Other people's models: their scores, ranks and embeddings, read and stored as a done run."""
