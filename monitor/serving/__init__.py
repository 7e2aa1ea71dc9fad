"""The gauges and the live report over HTTP."""
