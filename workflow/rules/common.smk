# A rule's files and params, from the table of job kinds and the job graph.
from gxeflow.pipeline.job_command import format_command, write_settings_file
from gxeflow.pipeline.job_graph import Job
from gxeflow.pipeline.plan import filter_declarable_paths
from gxeflow.storage.layout import ACCEPTED_MARKER, JOB_FILES, format_path

ACCEPTED = f"{plan.prefix}{ACCEPTED_MARKER}"


def get_outputs(kind):
    patterns = plan.get_output_patterns(kind)
    return {name: f"{plan.prefix}{pattern}" for name, pattern in patterns.items()}


def get_log(kind):
    return f"{plan.prefix}{JOB_FILES[kind].log}"


def get_params(kind, key=None):
    """A params function that returns the path of the job's settings."""

    def get_settings_path(wildcards):
        settings_json = graph.format_settings(Job(kind, key or plan.get_key(wildcards)))
        with exit_on_error():
            return write_settings_file(settings_json)

    return get_settings_path


def get_conda_environment(wildcards):
    suffix = "-gpu" if plan.get_wildcard_model(wildcards).gpu else ""
    return f"../../envs/gxeflow{suffix}.yaml"


def get_inputs(kind, batch=()):
    """An input function for one job, or for a `batch` of keys that share their inputs."""

    def list_paths(wildcards):
        jobs = [Job(kind, key) for key in batch or [plan.get_key(wildcards)]]
        force_outdated_jobs(jobs)
        inputs = graph.list_inputs(jobs[0])
        return {name: [plan.get_path(name, key) for key in keys] for name, keys in inputs.items()}

    return unpack(list_paths)


def get_validation(wildcards):
    """The target `lists` runs no cross-validation, but quotes one that is current.

    A cluster node does not know the targets; by then any requested validation is current.
    """
    is_requested = workflow.is_main_process and "lists" not in workflow.dag_settings.targets
    paths = plan.get_optional_paths("validation", plan.get_key(wildcards))
    return [path for path in paths if is_requested or output_state.is_current(path)]


def get_threads(kind):
    return estimates.get_threads_function(kind, workflow, len(due_fits))
