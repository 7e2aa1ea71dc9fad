"""What an audit adds for a private or a federated learner."""
