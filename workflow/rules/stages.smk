# Targets that stop the workflow early.


rule up_to_qc:
    input:
        rules.checked.output,


rule up_to_kernels:
    input:
        plan.list_paths("kernels"),


rule up_to_fits:
    input:
        [plan.get_path("fit", key) for key in plan.list_study_fits()],


rule lists:
    """The ranked lists and saved models, without any cross-validation."""
    input:
        rules.checked.output,
        plan.list_outputs(*LIST_KINDS),


rule up_to_tables:
    input:
        rules.statistics.output,


rule up_to_figures:
    input:
        plan.list_paths("figures"),
