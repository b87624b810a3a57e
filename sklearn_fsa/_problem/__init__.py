"""From the arguments of a selector and of its `fit` to one typed `Problem`."""
