"""Will a customer leave within the horizon, if left alone?"""
