"""Results as a person sees and corrects them."""
