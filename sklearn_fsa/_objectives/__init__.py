"""Each criterion and metric, once. Knows nothing of how a fit was made."""
