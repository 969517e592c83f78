rule relationship:
    """Compute G from the markers."""
    input:
        get_inputs("relationship"),
    output:
        **get_outputs("relationship"),
    log:
        get_log("relationship"),
    conda:
        "../../envs/gxeflow.yaml"
    threads: get_threads("relationship")
    resources:
        mem_mb=estimates.get_memory_function("relationship"),
        runtime=estimates.get_runtime_function("relationship"),
        run_mb=estimates.get_peak_memory_function(workflow),
    params:
        job=get_params("relationship"),
    shell:
        format_command(
            "relationship", "trial={input.trial:q} output={output:q} --needs-mb {resources.run_mb}"
        )


rule kernels:
    """Decompose a kernel at each bandwidth or depth that fits may ask for."""
    input:
        get_inputs("kernels"),
    output:
        **get_outputs("kernels"),
    log:
        get_log("kernels"),
    conda:
        "../../envs/gxeflow.yaml"
    threads: get_threads("kernels")
    resources:
        mem_mb=estimates.get_memory_function("kernels"),
        runtime=estimates.get_runtime_function("kernels"),
    params:
        job=get_params("kernels"),
    shell:
        format_command("kernels", "relationship={input.relationship:q} output={output:q}")


rule describe:
    """Tabulate allele frequencies, missing calls and population structure."""
    input:
        get_inputs("describe"),
    output:
        **get_outputs("describe"),
    log:
        get_log("describe"),
    conda:
        "../../envs/gxeflow.yaml"
    resources:
        mem_mb=estimates.get_memory_function("describe"),
        runtime=estimates.get_runtime_function("describe"),
    params:
        job=get_params("describe"),
    shell:
        format_command(
            "describe",
            "trial={input.trial:q} relationship={input.relationship:q} output={output:q}",
        )
