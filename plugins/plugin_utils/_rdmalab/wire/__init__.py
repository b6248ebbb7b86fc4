"""gRPC and mutual TLS."""
