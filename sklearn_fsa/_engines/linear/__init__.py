"""What least squares and the GLMs share: standardised columns, folds and coefficients."""
