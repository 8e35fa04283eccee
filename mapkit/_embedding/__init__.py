"""`mapkit.Embedding`, its gradients and its saved form."""
