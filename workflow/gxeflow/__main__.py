import gc

from gxeflow.pipeline.fork_client import can_delegate_job, delegate_job

if can_delegate_job():
    status = delegate_job()
else:
    from gxeflow.cli import main

    status = main()
# Python's last collection of garbage would add a quarter to a short job.
gc.freeze()
raise SystemExit(status)
