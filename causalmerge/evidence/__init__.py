"""Independence tests, pooling, scores and graph oracles, asked in batches."""
