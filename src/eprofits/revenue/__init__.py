"""The business as it stands: its customers, its recurring revenue, and how both have moved."""
