rule download:
    """Fetch one file of a public data set and verify its checksum."""
    output:
        **get_outputs("download"),
    log:
        get_log("download"),
    conda:
        "../../envs/gxeflow.yaml"
    resources:
        mem_mb=500,
        runtime=30,
    params:
        job=get_params("download"),
    shell:
        format_command("download", "output={output:q}")


rule simulate:
    """Simulate a trial whose true values are known."""
    input:
        get_inputs("simulate"),
    output:
        **get_outputs("simulate"),
    log:
        get_log("simulate"),
    conda:
        "../../envs/gxeflow.yaml"
    resources:
        mem_mb=estimates.get_memory_function("simulate"),
        runtime=estimates.get_runtime_function("simulate"),
    params:
        job=get_params("simulate"),
    shell:
        format_command("simulate", "output={output.simulation:q}")


rule qc:
    """Read a data set, filter markers and lines, and clean and adjust the phenotypes."""
    input:
        get_inputs("qc"),
        files=lambda wildcards: filter_declarable_paths(
            plan.list_raw_files(plan.get_key(wildcards))
        ),
    output:
        **get_outputs("qc"),
    log:
        get_log("qc"),
    conda:
        "../../envs/gxeflow.yaml"
    resources:
        mem_mb=estimates.get_memory_function("qc"),
        runtime=estimates.get_runtime_function("qc"),
    params:
        job=get_params("qc"),
    shell:
        format_command("qc", "output={output:q}")


rule partitions:
    """List the test cells of one scheme."""
    input:
        get_inputs("partitions"),
        files=lambda wildcards: filter_declarable_paths(
            plan.list_scheme_files(plan.get_key(wildcards))
        ),
    output:
        **get_outputs("partitions"),
    log:
        get_log("partitions"),
    conda:
        "../../envs/gxeflow.yaml"
    resources:
        mem_mb=estimates.get_memory_function("qc"),
        runtime=10,
    params:
        job=get_params("partitions"),
    shell:
        format_command(
            "partitions",
            "trial={input.trial:q} output={output.partitions:q} listing={output.folds:q}",
        )


rule checked:
    """Tabulate what was read and dropped, once every input has been accepted."""
    input:
        get_inputs("checked"),
    output:
        **get_outputs("checked"),
    log:
        get_log("checked"),
    conda:
        "../../envs/gxeflow.yaml"
    resources:
        mem_mb=estimates.get_memory_function("checked"),
        runtime=estimates.get_runtime_function("checked"),
    params:
        job=get_params("checked"),
    shell:
        format_command("checked", "output={output.checked:q}")


# A study's first fits wait until every file has been accepted. After that the marker has no rule,
# so that another data set or scheme does not put finished fits out of date. (`ancient` cannot do
# this: Snakemake 9 then overlooks fits that do need to run.)
if not os.path.exists(ACCEPTED):

    rule accepted:
        input:
            rules.checked.output,
        output:
            touch(ACCEPTED),
