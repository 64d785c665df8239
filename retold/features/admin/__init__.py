"""Operating Retold: status, runs, erasure, backups and access."""
