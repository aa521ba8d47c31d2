"""What can happen, and the webhooks it sends: the same for a person and for the App."""
