"""Every shape of billing data, turned into paid periods."""
