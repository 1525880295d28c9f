"""foretree on Kafka and HTTP: the service, its clients and the command line."""
