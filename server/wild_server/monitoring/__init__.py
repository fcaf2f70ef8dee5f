"""What admins watch: logs and Prometheus metrics."""
