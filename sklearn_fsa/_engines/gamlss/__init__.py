"""Score GAMLSS models in batches, on one basis."""
