"""The monitor inside a user's own training loop. Only `privdrift.monitor.Monitor` is public."""
