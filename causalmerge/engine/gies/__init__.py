"""Score-based search: GIES, a search over orders, MMHC and the exact optimum."""
