# Snakemake applies this to every run.
# A failed fit does not stop the others, and a job that was killed is simply run again.
keep-going: true
rerun-incomplete: true
# The default scheduler starts a solver each time a job ends, which is slower than most fits.
scheduler: greedy
# gxeflow locks the output directory itself, and the system frees that lock when a run is killed.
nolock: true
