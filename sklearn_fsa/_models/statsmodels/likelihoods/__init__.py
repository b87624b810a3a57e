"""The log-likelihoods of statsmodels' models, in forms that keep their digits near a limit."""
