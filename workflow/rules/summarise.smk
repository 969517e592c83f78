rule metrics:
    """Gather predictions, and measure their accuracy."""
    input:
        get_inputs("metrics"),
    output:
        **get_outputs("metrics"),
    log:
        get_log("metrics"),
    conda:
        "../../envs/gxeflow.yaml"
    resources:
        mem_mb=4000,
        runtime=30,
    params:
        job=get_params("metrics"),
    shell:
        format_command("metrics", "output={output.metrics:q}")


rule statistics:
    """Test schemes and structures by two-way ANOVA, and compare models in pairs."""
    input:
        get_inputs("statistics"),
    output:
        **get_outputs("statistics"),
    log:
        get_log("statistics"),
    conda:
        "../../envs/gxeflow.yaml"
    resources:
        mem_mb=1000,
        runtime=10,
    params:
        job=get_params("statistics"),
    shell:
        format_command("statistics", "output={output.statistics:q}")


rule figures:
    """Draw the figures of one data set's traits."""
    input:
        get_inputs("figures"),
    output:
        **get_outputs("figures"),
    log:
        get_log("figures"),
    conda:
        "../../envs/gxeflow.yaml"
    threads: lambda wildcards: min(4, len(plan.datasets[plan.get_key(wildcards).dataset].traits))
    resources:
        mem_mb=lambda wildcards, threads: 1000 + 1000 * threads,
        runtime=30,
    params:
        job=get_params("figures"),
    shell:
        format_command("figures", "output={output:q}")


rule report_page:
    """Write the self-contained report."""
    input:
        get_inputs("report"),
    output:
        report(get_outputs("report")["report"], category="Report"),
    log:
        get_log("report"),
    conda:
        "../../envs/gxeflow.yaml"
    resources:
        mem_mb=2000,
        runtime=10,
    params:
        job=get_params("report"),
    shell:
        format_command("report", "output={output:q}")
