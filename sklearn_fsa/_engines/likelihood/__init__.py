"""What the engines for likelihoods that are not a GLM's share: Newton's method on many subsets."""
