"""What each model's list earns on held-out customers, and how sure that is."""
