"""The workflow's jobs, one module a rule. Each has `run(settings, **paths)` and only does I/O.

`gxeflow.pipeline.job_runner` decodes `settings` to the type that `run` annotates it with.
"""
