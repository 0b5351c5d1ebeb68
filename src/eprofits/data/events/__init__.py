"""Tables of dated events, such as logins and tickets, as features at each cut-off."""
