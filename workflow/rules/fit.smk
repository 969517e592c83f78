from gxeflow.pipeline.batches import group_into_batches

FIT = format_command(
    "fit",
    "trial={input.trial:q} relationship={input.relationship:q} kernels={input.kernels:q}",
    "partitions={input.partitions:q} --fits {output:q} --needs-mb {resources.run_mb}",
    "--gpus {resources.gpu}",
)


rule fit:
    """Fit one model to one partition, or to all records, under every structure."""
    input:
        get_inputs("fit"),
        accepted=ACCEPTED,
    output:
        **get_outputs("fit"),
    log:
        get_log("fit"),
    conda:
        get_conda_environment
    threads: get_threads("fit")
    resources:
        gpu=lambda wildcards: int(plan.get_wildcard_model(wildcards).gpu),
        mem_mb=estimates.get_memory_function("fit"),
        runtime=estimates.get_runtime_function("fit"),
        run_mb=estimates.get_peak_memory_function(workflow),
    params:
        job=get_params("fit"),
    shell:
        FIT


# On a cluster, a fit that takes a second or two is not worth a submission.
use rule fit as quick_fit with:
    wildcard_constraints:
        dataset=estimates.get_quick_fit_pattern(),


ruleorder: quick_fit > fit


# A rule without wildcards comes before both of those.
due = due_fits if set(sys.argv).isdisjoint(plan.list_paths("fit")) else []
for number, batch in enumerate(
    group_into_batches(due, estimates.get_quick_fit_pattern(), CORES), start=1
):

    rule:
        name:
            f"quick_fits_{number}"
        input:
            get_inputs("fit", batch),
            accepted=ACCEPTED,
        output:
            [plan.get_path("fit", key) for key in batch],
        log:
            [f"{plan.prefix}{format_path(JOB_FILES['fit'].log, key)}" for key in batch],
        localrule: True
        conda:
            "../../envs/gxeflow.yaml"
        threads: plan.get_model(batch[0]).threads
        resources:
            mem_mb=estimates.get_memory_function("fit", batch[0]),
            run_mb=0,
            gpu=0,
        params:
            job=get_params("fit", batch[0]),
        shell:
            FIT
