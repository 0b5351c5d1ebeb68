"""How does each offer change a customer's risk?"""
