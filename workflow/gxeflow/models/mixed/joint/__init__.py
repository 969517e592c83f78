"""Several traits in one mixed model: each trait in each environment is a column of A and B."""
