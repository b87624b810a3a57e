"""What a chosen model says about its coefficients: standard errors, intervals and averages."""
