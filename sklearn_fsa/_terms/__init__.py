"""One system of terms: columns, factors, groups, products, transformations and smooths."""
