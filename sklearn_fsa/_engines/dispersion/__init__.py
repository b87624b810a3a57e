"""The negative binomial, with a dispersion that each model estimates."""
