"""Looking inside a model: attention, convolutions and maps of its embeddings."""
