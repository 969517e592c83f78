# Connects the manifest to Snakemake. docs/running.md states the rule that this enforces.
from pathlib import Path

from snakemake.io import _IOFile

from gxeflow.pipeline.output_directory import OutputDirectory
from gxeflow.pipeline.run import Run
from gxeflow.pipeline.startup import prepare_local_jobs

current_run, output_state = Run(graph), OutputDirectory(graph)
# A cluster node must see the inputs as the main process did, and need not read them again.
plan.manifest.digests.is_frozen = not workflow.is_main_process
if workflow.output_settings.dryrun:
    with exit_on_error():
        output_state.verify_ownership()
due_fits = output_state.list_due_fits() if workflow.is_main_process else []


def force_outdated_jobs(jobs):
    """As `--forcerun` does, except that the jobs do not become targets."""
    for job in jobs if workflow.is_main_process else ():
        if output_state.needs_rerun(job):
            workflow.dag.forcefiles.update(f"{plan.prefix}{p}" for p in graph.list_outputs(job))


async def remove_output(file, *arguments, **options):
    current_run.remove_output(Path(file))


# Snakemake deletes a job's outputs and logs before the job starts and after it fails, always
# through this method, and offers no hook for it.
assert callable(_IOFile.remove)
_IOFile.remove = remove_output


onstart:
    with exit_on_error():
        current_run.acquire_directory(output_state)
    prepare_local_jobs(workflow)


onerror:
    with exit_on_error():
        logger.warning(current_run.release_directory(succeeded=False))


onsuccess:
    with exit_on_error():
        logger.warning(current_run.release_directory(succeeded=True))
