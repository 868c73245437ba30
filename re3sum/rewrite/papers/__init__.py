"""The published networks: Re3Sum, and the query-focused models of Nema et al. and Kimura et al."""
