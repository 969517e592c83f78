"""Reads text files, workbooks, R files and data frames as rows of cells."""
