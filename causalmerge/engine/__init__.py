"""The searches. Each takes a `Study`, asks evidence, never prints, and returns a `Result`."""
