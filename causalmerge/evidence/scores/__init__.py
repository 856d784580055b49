"""Decomposable scores of a DAG over many datasets."""
