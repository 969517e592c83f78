"""Reads pedigrees: tables of parents, Purdy strings and relationship matrices."""
