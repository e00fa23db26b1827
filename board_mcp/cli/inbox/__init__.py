"""The inbox and a review, as a person reads them."""
