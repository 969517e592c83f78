"""The `JobSettings` of each kind of job, split so that a job imports only the types that it needs.

Those that lower layers use too are in `gxeflow.config.job` and `gxeflow.config.fit_settings`.
"""
