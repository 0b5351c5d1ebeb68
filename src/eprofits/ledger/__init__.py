"""The record of campaigns, and the contact list that is its export."""
