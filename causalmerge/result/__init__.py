"""What a command found, as plain records that speak in variable names."""
