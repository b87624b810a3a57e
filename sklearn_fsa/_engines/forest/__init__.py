"""Random forests that compute nothing but held-out votes."""
