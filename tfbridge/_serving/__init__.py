"""Using a trained model: predicting in batches, and exporting it as a SavedModel."""
