rule candidates:
    """Read the untested lines, and align their markers and alleles with the trial's."""
    input:
        get_inputs("candidates"),
        files=lambda wildcards: filter_declarable_paths(
            plan.list_candidate_files(plan.get_key(wildcards))
        ),
    output:
        **get_outputs("candidates"),
    log:
        get_log("candidates"),
    conda:
        "../../envs/gxeflow.yaml"
    resources:
        mem_mb=estimates.get_memory_function("candidates"),
        runtime=estimates.get_runtime_function("candidates"),
    params:
        job=get_params("candidates"),
    shell:
        format_command("candidates", "trial={input.trial:q} output={output:q}")


rule train:
    """Fit the model that ranks the lines, on all records."""
    input:
        get_inputs("train"),
        accepted=ACCEPTED,
    output:
        **get_outputs("train"),
    log:
        get_log("train"),
    conda:
        get_conda_environment
    threads: get_threads("train")
    resources:
        mem_mb=estimates.get_memory_function("train"),
        runtime=estimates.get_runtime_function("train"),
        gpu=lambda wildcards: int(plan.get_wildcard_model(wildcards).gpu),
    params:
        job=get_params("train"),
    shell:
        format_command(
            "train",
            "trial={input.trial:q} relationship={input.relationship:q} output={output.trained:q}",
            "--gpus {resources.gpu}",
        )


rule validate:
    """Measure the accuracy of the list's own model, by year or from random folds."""
    input:
        get_inputs("validate"),
    output:
        **get_outputs("validate"),
    log:
        get_log("validate"),
    conda:
        "../../envs/gxeflow.yaml"
    threads: get_threads("validate")
    resources:
        mem_mb=estimates.get_memory_function("validate"),
        runtime=estimates.get_runtime_function("validate"),
    params:
        job=get_params("validate"),
    shell:
        format_command(
            "validate",
            "trial={input.trial:q} relationship={input.relationship:q} kernels={input.kernels:q}",
            "output={output:q}",
        )


rule cull:
    """Predict the traits that have culling limits."""
    input:
        get_inputs("cull"),
    output:
        **get_outputs("cull"),
    log:
        get_log("cull"),
    conda:
        "../../envs/gxeflow.yaml"
    resources:
        mem_mb=estimates.get_memory_function("index"),
        runtime=estimates.get_runtime_function("index"),
    params:
        job=get_params("cull"),
    shell:
        format_command("cull", "output={output:q}")


rule rank:
    """Rank tested lines, checks and candidates alike, and save the model."""
    input:
        get_inputs("rank"),
        validation=get_validation,
        files=lambda wildcards: filter_declarable_paths(
            plan.list_parent_files(plan.get_key(wildcards))
        ),
    output:
        **get_outputs("rank"),
    log:
        get_log("rank"),
    conda:
        "../../envs/gxeflow.yaml"
    threads: get_threads("rank")
    resources:
        mem_mb=estimates.get_memory_function("rank"),
        runtime=estimates.get_runtime_function("rank"),
    params:
        job=get_params("rank"),
    shell:
        format_command(
            "rank",
            "trained={input.trained:q} relationship={input.relationship:q}",
            "candidates={input.candidates:q} validation={input.validation:q}",
            "culled={input.culled:q} output={output.ranking:q}",
        )


rule trait_index:
    """Rank the lines by a weighted index of traits."""
    input:
        get_inputs("index"),
    output:
        **get_outputs("index"),
    log:
        get_log("index"),
    conda:
        "../../envs/gxeflow.yaml"
    threads: get_threads("index")
    resources:
        mem_mb=estimates.get_memory_function("index"),
        runtime=estimates.get_runtime_function("index"),
    params:
        job=get_params("index"),
    shell:
        format_command("index", "output={output.index_ranking:q}")


rule selection:
    """Gather a data set's lists in one table, one workbook and one saved selection."""
    input:
        get_inputs("selection"),
    output:
        **get_outputs("selection"),
    log:
        get_log("selection"),
    conda:
        "../../envs/gxeflow.yaml"
    resources:
        mem_mb=estimates.get_memory_function("index"),
        runtime=estimates.get_runtime_function("index"),
    params:
        job=get_params("selection"),
    shell:
        format_command("selection", "output={output.selection:q}")
