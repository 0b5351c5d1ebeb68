"""A project: the folder that init writes and update keeps, and when a campaign is due."""
