"""The Faust app that runs the joins on Kafka."""
