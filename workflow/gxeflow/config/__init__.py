"""The config's types and their validation, and the registries of models and schemes. No numpy."""
