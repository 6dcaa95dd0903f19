"""Reading the states of formats 1 and 2: a model file with a ledger, and a folder of Parquet."""
